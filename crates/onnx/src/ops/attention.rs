//! Scaled dot-product attention, and rotary position embeddings.

use pullback_graph::{Function, Graph};

use super::Operator::{self, Many, One};
use super::call::length;
use super::{Call, activation, indexing, logic, padding};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::Kind;
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Attention" => Many(attention),
        "RotaryEmbedding" => One(rotary_embedding),
        _ => return None,
    })
}

/// An input as (batch, heads, tokens, units), from that or from (batch, tokens, heads × units).
fn by_head(c: &Call, b: &mut Builder, index: usize, count: &'static str) -> Result<Id> {
    let x = c.input(index)?;
    if b.rank(x) == 4 {
        c.accept(&[count]);
        return Ok(x);
    }
    let ([batch, tokens, width], heads) = (b.dims(x)?, c.count(count)?);
    let split = b.reshape(x, &[batch, tokens, heads, width / heads])?;
    b.transpose(split, &[0, 2, 1, 3])
}

/// A result by head, in the layout of the first input.
fn like_input(c: &Call, b: &mut Builder, result: Id) -> Result<Id> {
    if b.rank(c.input(0)?) == 4 {
        return Ok(result);
    }
    let by_token = b.transpose(result, &[0, 2, 1, 3])?;
    b.flatten_from(by_token, 2)
}

/// The result, all keys, all values, and the scores at one of their stages.
fn attention(c: &Call, b: &mut Builder) -> Result<Vec<Id>> {
    c.accept(&["softmax_precision"]);
    ensure!(c.optional(6)?.is_none(), "\"nonpad_kv_seqlen\" is not supported");
    let queries = by_head(c, b, 0, "q_num_heads")?;
    let [_, heads, tokens, units] = b.dims(queries)?;
    let mut with_past = |index: usize| {
        let new = by_head(c, b, index, "kv_num_heads")?;
        c.optional(index + 3)?.map_or(Ok(new), |past| b.concat(&[past, new], 2))
    };
    let (keys, values) = (with_past(1)?, with_past(2)?);
    let [_, groups, seen, _] = b.dims(keys)?;
    ensure!(groups > 0 && heads.is_multiple_of(groups), "{heads} heads make no {groups} groups");
    let past = c.optional(4)?.map_or(Ok([0; 4]), |past| b.dims(past))?[2];

    let scaled = b.scale(queries, c.float("scale", (units as f64).sqrt().recip())?)?;
    let columns = b.transpose(keys, &[0, 1, 3, 2])?;
    let columns = b.repeat(columns, 1, heads / groups, true)?;
    let scores = b.matmul(scaled, columns)?;
    let capped = match c.float("softcap", 0.0)? {
        0.0 => scores,
        cap => activation::stretched(b, Function::Tanh, scores, cap)?,
    };
    let mask = c.optional(3)?;
    let mut added = bias(c, b, mask, [tokens, seen], past)?;
    let biased = b.add_bias(capped, added)?;
    let mut weights = b.softmax(biased, 3, Graph::softmax)?;
    if let Some(mask) = mask.filter(|&mask| !b.is_known(mask)) {
        // Which keys are hidden whatever the input is.
        let open = b.filled(&b.shape(mask), 1.0)?;
        added = bias(c, b, Some(open), [tokens, seen], past)?;
    }
    if let Some(added) = added {
        weights = zero_blind_rows(b, weights, added)?;
    }
    let shared = b.repeat(values, 1, heads / groups, true)?;
    let result = b.matmul(weights, shared)?;
    let stage = length(c.int("qk_matmul_output_mode", 0)?)?;
    let stage = [scores, capped, biased, weights].get(stage).copied();
    let stage = stage.ok_or_else(|| refusal!("\"qk_matmul_output_mode\" must be 0 to 3"))?;
    Ok(vec![like_input(c, b, result)?, keys, values, stage])
}

/// What the mask, causality and a sliding window add to the scores: −∞ hides a key.
fn bias(
    c: &Call,
    b: &mut Builder,
    mask: Option<Id>,
    size: [usize; 2],
    past: usize,
) -> Result<Option<Id>> {
    let (zero, hidden) = (b.scalar(0.0)?, b.scalar(f64::NEG_INFINITY)?);
    let mut bias = None;
    if let Some(mut mask) = mask {
        if c.input_kind(3) == Kind::Boolean {
            mask = b.select(mask, zero, hidden)?;
        }
        let last = b.axis(mask, -1)?;
        let missing = size[1].saturating_sub(b.shape(mask)[last]) as i64;
        // A short mask is broadcast in opset 23, and hides the later keys from opset 24 on.
        let missing = if c.opset() >= 24 { missing } else { 0 };
        bias = Some(padding::with_constant(b, mask, last, [0, missing], hidden)?);
    }
    let limit = |name| c.int(name, -1).map(|cells| if cells < 0 { i64::MAX } else { cells });
    let (behind, ahead) = (limit("left_window_size")?, limit("right_window_size")?);
    let ahead = if c.flag("is_causal", false)? { 0 } else { ahead };
    if behind.min(ahead) < i64::MAX {
        let sees = |query: i64, key: i64| (-behind..=ahead).contains(&(key - query - past as i64));
        let band =
            b.matrix(size, |query, key| if sees(query, key) { 0.0 } else { f64::NEG_INFINITY })?;
        bias = Some(b.add_bias(band, bias)?);
    }
    Ok(bias)
}

/// A query that may see no key has weights of zero, where softmax gives NaN.
fn zero_blind_rows(b: &mut Builder, weights: Id, bias: Id) -> Result<Id> {
    let best = b.along(bias, b.axis(bias, -1)?, Graph::max)?;
    let (hidden, zero) = (b.scalar(f64::NEG_INFINITY)?, b.scalar(0.0)?);
    let sees = logic::differs(b, best, hidden)?;
    if b.values(sees)?.contains(&0.0) { b.select(sees, weights, zero) } else { Ok(weights) }
}

/// Turns pairs of each head's first units by an angle that depends on the token.
fn rotary_embedding(c: &Call, b: &mut Builder) -> Result<Id> {
    let x = by_head(c, b, 0, "num_heads")?;
    let [batch, heads, tokens, units] = b.dims(x)?;
    let turned = Some(length(c.int("rotary_embedding_dim", 0)?)?).filter(|&len| len > 0);
    let (turned, interleaved) = (turned.unwrap_or(units), c.flag("interleaved", false)?);
    let rest = b.slice(x, 3, turned, 1, units.saturating_sub(turned))?;
    let mut table = |index| {
        let table = c.input(index)?;
        let rows = c.optional(3)?.map_or(Ok(table), |ids| indexing::gather(b, table, 0, ids))?;
        b.unsqueeze(rows, 1)
    };
    let (cos, sin, pairs) = (table(1)?, table(2)?, turned / 2);
    let (offset, step) = if interleaved { (1, 2) } else { (pairs, 1) };
    let (u, v) = (b.slice(x, 3, 0, step, pairs)?, b.slice(x, 3, offset, step, pairs)?);
    let (u_cos, v_sin, u_sin, v_cos) =
        (b.mul(u, cos)?, b.mul(v, sin)?, b.mul(u, sin)?, b.mul(v, cos)?);
    let parts = [b.sub(u_cos, v_sin)?, b.add(u_sin, v_cos)?];
    let joined = b.stack(&parts, if interleaved { 4 } else { 3 })?;
    let joined = b.reshape(joined, &[batch, heads, tokens, turned])?;
    let result = b.concat(&[joined, rest], 3)?;
    like_input(c, b, result)
}
