//! Takes plotly.js, with its licence notice, out of the `plotly` crate. The crate's own code and
//! the MathJax that it bundles stay out of the library.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scripts = plotly::Plot::offline_js_sources();
    let script = (scripts.split_inclusive("</script>"))
        .find(|script| script.contains("* plotly.js v"))
        .ok_or("the plotly crate no longer holds plotly.js")?;
    std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("plotly.html"), script)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
