//! The Rust column of `features.py`, which makes the files and runs this as `features JOB FILE N`.
//! It prints the median seconds.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use pullback::ndarray::{Array2, ArrayD, array};
use pullback::{
    Ambient, Columns, Draw, FitOptions, Geometry, Manifold, Model, Recording, Representation,
    Result, Settings, Workers, fit, jets, measure, survey,
};

fn median_seconds<T, E>(mut job: impl FnMut() -> std::result::Result<T, E>) -> Result<f64>
where
    pullback::Error: From<E>,
{
    let mut seconds = Vec::new();
    while seconds.len() < 3 || (seconds.iter().sum::<f64>() < 1.0 && seconds.len() < 50) {
        let start = Instant::now();
        black_box(job()?);
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[seconds.len() / 2])
}

fn time(job: &str, file: &Path, grid: usize) -> Result<f64> {
    let (torus, settings) = (Manifold::torus(), Settings::on_grid(grid));
    let beside = || Manifold::load(file.with_extension(format!("{job}.toml")));
    match job {
        "load" => median_seconds(|| {
            let model = Model::load(file)?;
            let shape: Vec<_> = model.input_shape().into_iter().flatten().collect();
            let batch = ArrayD::zeros([&[1], &shape[..]].concat());
            model.run(batch.view(), "output", None, &mut Workers::default())
        }),
        "measure" => {
            let model = Model::load(file)?;
            median_seconds(|| measure(Some(&model), &torus, &settings))
        }
        "simplex" | "spline" | "inner" => {
            let vary = (job == "inner").then_some("hidden0");
            let (model, manifold) = (Model::load(file)?.with_inputs(vary, Vec::new())?, beside()?);
            median_seconds(|| measure(Some(&model), &manifold, &settings))
        }
        "classes" => {
            let (model, layers) = (Model::load(file)?, Some(vec!["output".into()]));
            let settings = Settings { layers, ambient: Ambient::Fisher, ..settings };
            median_seconds(|| measure(Some(&model), &torus, &settings))
        }
        "survey" => {
            let curves = (0..grid).map(|_| beside()).collect::<std::result::Result<Vec<_>, _>>()?;
            let (model, settings) = (Model::load(file)?, Settings::on_grid(64));
            median_seconds(|| survey(Some(&model), &curves, &settings, &mut Workers::default()))
        }
        "jets" => {
            let (model, layers) = (Model::load(file)?, ["hidden0".into(), "output".into()]);
            median_seconds(|| {
                let points = Array2::from_elem((grid, 2), 0.5);
                jets(Some(&model), &torus, points, &layers, 1, None, &mut Workers::default())
            })
        }
        "save" => {
            let geometry = Geometry::load(file)?;
            median_seconds(|| geometry.save(file.with_file_name("saved.npz")))
        }
        "open" => median_seconds(|| Geometry::load(file)),
        "draw" => {
            let geometry = Geometry::load(file)?;
            median_seconds(|| -> Result<_> {
                Ok(geometry.figure()?.save(file.with_extension("png"))?)
            })
        }
        "geodesic" => {
            let (model, from, to) = (Model::load(file)?, array![[0.5, 1.0]], array![[3.0, 4.0]]);
            median_seconds(|| {
                let layer =
                    Representation::new(Some(&model), &torus, "output", &Default::default())?;
                layer.geodesics(from.view(), to.view(), &mut Workers::default())
            })
        }
        "fit" => {
            let recording = Recording::load(file, &torus.coordinates, &Columns::default())?;
            let (options, mut workers) =
                (FitOptions { bootstrap: 0, ..Default::default() }, Workers::default());
            median_seconds(|| {
                fit(&torus, recording.trials(), &options, &mut workers)?
                    .measure(&settings, &mut workers)
            })
        }
        _ => panic!("there is no job {job:?}"),
    }
}

fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, job, file, grid, ..] => {
            println!("{}", time(job, file.as_ref(), grid.parse().expect("the grid is a count"))?)
        }
        _ => eprintln!("run this through benchmarks/features.py"),
    }
    Ok(())
}
