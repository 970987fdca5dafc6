//! The page's files, put together.

use serde_json::Value;

const PLOTLY: &str = include_str!(env!("PLOTLY_JS"));

/// The named files, each in an element of its own.
macro_rules! elements {
    ($tag:literal: $($file:literal)*) => {
        concat!($("<", $tag, " id=\"", $file, "\">\n", include_str!(concat!("page/", $file)), "</", $tag, ">\n",)*)
    };
}

const STYLE: &str = elements!("style": "page.css");
const SCRIPTS: &str = elements!("script":
    "data.js" "elements.js" "layers.js" "frame.js" "colors.js" "section.js" "plots.js" "ticks.js"
    "boundary.js" "traces.js" "chart.js" "shape.js" "readout.js" "notes.js" "pane.js" "overview.js"
    "controls.js" "address.js" "main.js"
);

/// The bytes of a page that holds no data.
pub(super) const EMPTY_SIZE: usize = PLOTLY.len() + STYLE.len() + SCRIPTS.len();

pub(super) fn page(data: &Value) -> String {
    // With no "<" in it, no name in the data can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    format!(
        include_str!("page/page.html"),
        style = STYLE,
        data = data,
        plotly = PLOTLY,
        scripts = SCRIPTS
    )
}
