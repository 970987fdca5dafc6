//! Refusing a job that this process's memory cannot hold, before it starts.

use std::collections::HashMap;

use pullback_cpu::Program;
use pullback_graph::{Graph, NodeId, Op, Precision};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

const MIB: f64 = (1 << 20) as f64;
/// Jobs below this size are not worth asking the system about.
const ALWAYS_FITS: f64 = 16.0 * MIB;
/// What is kept free for stacks and small allocations, which nothing counts.
const RESERVE: f64 = 16.0 * MIB;

/// Checks that `bytes` are free. `help` is given the share of them that would be.
pub fn ensure_memory(bytes: f64, what: &str, help: impl Fn(f64) -> String) -> Result<()> {
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    // Where the system does not say, a refused allocation is still an error and not a crash.
    let Some((free, bound)) = tightest_bound() else { return Ok(()) };
    let free = (free as f64 - RESERVE).max(0.0);
    if bytes <= free {
        return Ok(());
    }
    let size = |bytes: f64| match bytes / MIB {
        mib @ ..1024.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    };
    Err(Error::TooLarge {
        message: format!(
            "{what} needs {} of memory, and {} are free{bound}",
            size(bytes),
            size(free)
        ),
        help: help(free / bytes),
    })
}

/// The bytes that this process can still take, and words for the limit that decides it.
fn tightest_bound() -> Option<(u64, &'static str)> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    // Cached files count against a group too, but they make way.
    let in_group = group.map(|group| group.total_memory.saturating_sub(group.rss));
    let bounds = [
        (Some(system.available_memory()), ""),
        (in_group, " under the limit of this job or container"),
        (under_limit("Max address space", "VmSize:"), " under the limit on address space"),
        (under_limit("Max data size", "VmData:"), " under the limit on data size"),
    ];
    bounds.into_iter().filter_map(|(free, bound)| Some((free?, bound))).min()
}

/// What is left of one of the limits that `ulimit` sets, on Linux.
fn under_limit(limit: &str, usage: &str) -> Option<u64> {
    let number = |file: &str, label: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.split_once(label)?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let limit = number("/proc/self/limits", limit)?;
    Some(limit.saturating_sub(number("/proc/self/status", usage)? << 10))
}

/// Checks that there is room for the copy of the weights that the kernels pack for some nodes.
pub fn ensure_weights_fit(graph: &Graph, taps: &[NodeId]) -> Result<()> {
    ensure_memory(packed_bytes(graph, taps), "packing the model's weights", |_| {
        "choose earlier layers or float32, or allow more memory".into()
    })
}

fn packed_bytes(graph: &Graph, taps: &[NodeId]) -> f64 {
    /// A constant that is computed first passes through three arrays of doubles.
    const WHILE_COMPUTED: f64 = 24.0;
    // For each source, the bytes that are read of it and the most that can be, since all the
    // steps of a recurrent layer share one copy.
    let (mut sources, mut passing) = (HashMap::<(NodeId, bool), [f64; 2]>::new(), 0.0_f64);
    for node in graph.ancestors(taps).into_iter().map(|id| &graph[id]).filter(|node| node.varies) {
        for &operand in node.operands.iter().filter(|&&operand| !graph[operand].varies) {
            let mut source = operand;
            while matches!(graph[source].op, Op::Reshape | Op::View { .. } | Op::Narrow)
                || matches!(&graph[source].op, Op::Combine(factors) if factors == &[1.0])
            {
                source = graph[source].operands[0];
            }
            let is_stored = matches!(graph[source].op, Op::Constant(_));
            if !is_stored {
                passing = passing.max(WHILE_COMPUTED * graph[source].size() as f64);
            }
            // Winograd's method makes 36 numbers of a filter's 9.
            let is_spread = matches!(node.op, Op::Conv(_)) && graph.shape(operand)[2..] == [3, 3];
            let each = if node.precision == Precision::Float32 { 4.0 } else { 8.0 };
            let each = if is_spread { 4.0 * each } else { each };
            let is_matrix = is_stored && node.op == Op::MatMul && operand == node.operands[1];
            let [read, most] = sources.entry((source, is_matrix)).or_default();
            *read += each * graph[operand].size() as f64;
            *most = most.max(each * graph[source].size().max(graph[operand].size()) as f64);
        }
    }
    let [others, matrices] = [false, true].map(|is_matrix| {
        let own = sources.iter().filter(|(source, _)| source.1 == is_matrix);
        own.map(|(_, [read, most])| read.min(*most)).sum::<f64>()
    });
    matrices.min(Program::MOST_PACKED_BYTES as f64) + others + passing
}

#[test]
fn weights_count_once_in_the_type_that_reads_them() -> Result<()> {
    for (precision, bytes) in [(Precision::Float32, 400.0), (Precision::Float64, 800.0)] {
        let mut graph = Graph::new(&[1, 10])?;
        let weights = graph.constant(pullback_graph::Tensor::new(&[10, 10], vec![0_f32; 100])?)?;
        let mut state = graph.round_to(precision, Graph::INPUT)?;
        for _ in 0..3 {
            let turned = graph.transpose(weights, &[1, 0])?;
            state = graph.matmul(state, turned)?;
        }
        assert_eq!(packed_bytes(&graph, &[state]), bytes);
    }
    Ok(())
}
