//! Colour scales and ticks, for the page.

use serde_json::{Value, json};

use crate::ticks::Ruler;
use crate::{Axis, ColorMap, ColorScale, Scale, Ticks};

/// The room for ticks, in characters, on the narrowest screen.
const CHARACTERS: f64 = 48.0;
const MAPS: [ColorMap; 2] = [ColorMap::Viridis, ColorMap::BlueRed];

/// 255 colours of each map; the count is odd so that zero has the middle one.
pub(super) fn color_maps() -> Value {
    json!(MAPS.map(|map| (0..255).map(|n| map.at(f64::from(n) / 254.0).rgb).collect::<Vec<_>>()))
}

pub(super) fn colors(colors: &ColorScale) -> Value {
    let mut ruler = ruler(colors.scale, colors.range, &Ticks::Auto);
    ruler["map"] = json!(MAPS.iter().position(|&map| map == colors.map));
    ruler
}

pub(super) fn axis(axis: &Axis) -> Value {
    let mut ruler = ruler(axis.scale, axis.range.unwrap_or([0.0, 1.0]), &axis.ticks);
    ruler["label"] = json!(axis.label);
    if let (Ticks::Named(names), Some(range)) = (&axis.ticks, axis.range) {
        // The page wraps long names, so it has room for more of them.
        let fraction = axis.scale.fraction(range);
        ruler["names"] = names.iter().map(|(at, name)| json!([fraction(*at), name])).collect();
        ruler["ticks"] = json!([]);
    }
    ruler
}

fn ruler(scale: Scale, range: [f64; 2], style: &Ticks) -> Value {
    const CHARACTER: f64 = 4.0;
    let extent = |label: &str| CHARACTER * label.chars().count() as f64;
    let ticks =
        Ruler { scale, range, length: CHARACTER * CHARACTERS, extent: &extent }.ticks(style);
    let ticks: Vec<_> = ticks.into_iter().map(|tick| (tick.fraction, tick.label)).collect();
    let threshold = if let Scale::Symlog { threshold } = scale { Some(threshold) } else { None };
    json!({ "range": range, "threshold": threshold, "ticks": ticks })
}
