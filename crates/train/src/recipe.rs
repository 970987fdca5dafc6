//! How a network is built and trained.

use pullback_geometry::{Error, Result, ensure};
use pullback_graph::{Function, Precision};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Penalty, Task};

const MAX_LAYERS: usize = 256;
const MAX_BATCH: usize = 1 << 24;
/// The most runs in one sweep.
pub(crate) const MAX_RUNS: usize = 100_000;

/// The settings of a run, apart from its task and its seed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// The width of each hidden layer.
    pub hidden: Vec<usize>,
    /// The function of every hidden unit.
    pub activation: Activation,
    /// The standard deviation of every initial weight. The default is 1/√(inputs of the layer).
    pub weight_std: Option<f64>,
    /// The standard deviation of every initial bias.
    pub bias_std: f64,
    /// The rule that turns gradients into steps.
    pub optimizer: Optimizer,
    /// The default is 0.2 for SGD and 0.01 for Adam.
    pub learning_rate: Option<f64>,
    /// Each step also shrinks weights and biases by this times the learning rate.
    pub weight_decay: f64,
    /// The number of steps.
    pub steps: usize,
    /// The samples in each step.
    pub batch: usize,
    /// The standard deviation of normal noise on the coordinates, added after labelling.
    pub noise: f64,
    /// The standard deviation of normal noise on each of the network's inputs.
    pub embedding_noise: f64,
    /// Terms on the metric of hidden layers, which are added to the loss.
    pub penalty: Vec<Penalty>,
    /// When to keep a copy of the network.
    pub checkpoints: Checkpoints,
    /// The type to train in.
    pub dtype: Precision,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            hidden: vec![32],
            activation: Activation::Tanh,
            weight_std: None,
            bias_std: 0.3,
            optimizer: Optimizer::Sgd,
            learning_rate: None,
            weight_decay: 0.0,
            steps: 10_000,
            batch: 64,
            noise: 0.0,
            embedding_noise: 0.0,
            penalty: Vec::new(),
            checkpoints: Checkpoints::Count(0),
            dtype: Precision::Float32,
        }
    }
}

/// The function of a hidden unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant is the function of that name")]
pub enum Activation {
    Tanh,
    Sigmoid,
    Relu,
    /// With the slope 0.01 below zero.
    LeakyRelu,
    Elu,
    Gelu,
    Silu,
    Softplus,
    Sin,
}

impl Activation {
    pub(crate) fn function(self) -> Function {
        match self {
            Self::Tanh => Function::Tanh,
            Self::Sigmoid => Function::Sigmoid,
            Self::Relu => Function::Relu,
            // ONNX keeps the slope in single precision.
            Self::LeakyRelu => Function::LeakyRelu(0.01_f32.into()),
            Self::Elu => Function::Elu(1.0),
            Self::Gelu => Function::Gelu,
            Self::Silu => Function::Silu,
            Self::Softplus => Function::Softplus,
            Self::Sin => Function::Sin,
        }
    }
}

/// The rule that turns gradients into steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// Plain stochastic gradient descent.
    Sgd,
    /// Adam, with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
    Adam,
}

/// When to keep a copy of the network. Step 0 is the initial one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a count, or a list of steps")]
pub enum Checkpoints {
    /// This many, evenly spaced from the first step to the last.
    Count(usize),
    /// After each of these numbers of steps.
    At(Vec<usize>),
}

/// One combination of the settings that a sweep varies.
#[derive(Debug, Clone, PartialEq)]
pub struct Variation {
    /// The settings that are varied, with their values here.
    pub varied: Map<String, Value>,
    /// All the settings.
    pub recipe: Recipe,
}

impl Recipe {
    /// This recipe with some settings changed by name.
    pub fn with(&self, settings: &Map<String, Value>) -> Result<Self> {
        let mut recipe = self.clone();
        for (name, value) in settings {
            let mut all = serde_json::json!(recipe);
            let known = || all.as_object().into_iter().flat_map(Map::keys);
            if !known().any(|known| known == name) {
                return Err(Error::unknown("training", "setting", name, known()));
            }
            if name == "penalty" {
                recipe.penalty = penalties(value)?;
                continue;
            }
            let is_one_layer = name == "hidden" && value.is_u64();
            all[name] = if is_one_layer { serde_json::json!([value]) } else { value.clone() };
            // JSON holds only the name of a target.
            let penalty = std::mem::take(&mut recipe.penalty);
            recipe = serde_json::from_value(all).map_err(|cause| {
                let default = &serde_json::json!(Self::default())[name];
                let help = match default {
                    Value::Null => "give a number, or leave it out".into(),
                    default => format!("give a value such as the default, {default}"),
                };
                Error::invalid(format!("{name} cannot be {value}: {cause}"), help)
            })?;
            recipe.penalty = penalty;
        }
        Ok(recipe)
    }

    /// This recipe with every combination of the listed values. The last setting varies fastest.
    pub fn variations(&self, lists: &[(String, Vec<Value>)]) -> Result<Vec<Variation>> {
        let mut combinations = vec![Map::new()];
        for (name, values) in lists {
            ensure!(!values.is_empty(), "the sweep has no values of {name}", "list one or more");
            ensure!(
                combinations.len().saturating_mul(values.len()) <= MAX_RUNS,
                "the sweep has more than {MAX_RUNS} combinations",
                "list fewer values"
            );
            let extend = |earlier: Map<_, _>| {
                let entries = values.iter().map(|value| (name.clone(), value.clone()));
                entries.map(move |entry| earlier.clone().into_iter().chain([entry]).collect())
            };
            combinations = combinations.into_iter().flat_map(extend).collect();
        }
        let variation = |varied| Ok(Variation { recipe: self.with(&varied)?, varied });
        combinations.into_iter().map(variation).collect()
    }

    pub(crate) fn rate(&self) -> f64 {
        self.learning_rate.unwrap_or(match self.optimizer {
            Optimizer::Sgd => 0.2,
            Optimizer::Adam => 0.01,
        })
    }

    /// The steps with a checkpoint, in order.
    pub(crate) fn checkpoint_steps(&self) -> Vec<usize> {
        let mut steps = match self.checkpoints {
            Checkpoints::Count(1) => vec![self.steps],
            Checkpoints::Count(count) => (0..count).map(|n| n * self.steps / (count - 1)).collect(),
            Checkpoints::At(ref steps) => steps.clone(),
        };
        steps.sort_unstable();
        steps.dedup();
        steps
    }

    pub(crate) fn checkpoint_count(&self) -> usize {
        match &self.checkpoints {
            Checkpoints::Count(count) => *count,
            Checkpoints::At(steps) => steps.len(),
        }
    }

    pub(crate) fn check(&self, task: &Task) -> Result<()> {
        let Self { hidden, steps, batch, .. } = self;
        let depth = hidden.len();
        ensure!(depth <= MAX_LAYERS, "there are {depth} hidden layers", "use up to {MAX_LAYERS}");
        ensure!(
            !hidden.contains(&0),
            "hidden = {hidden:?} has an empty layer",
            "give widths of 1 or more"
        );
        ensure!(
            (1..=MAX_BATCH).contains(batch),
            "the batch has {batch} samples",
            "give between 1 and {MAX_BATCH}"
        );
        let rate = self.rate();
        ensure!(
            rate > 0.0 && rate.is_finite(),
            "the learning rate is {rate}",
            "give a positive number"
        );
        check_size("weight_std", self.weight_std.unwrap_or(1.0))?;
        check_size("bias_std", self.bias_std)?;
        check_size("weight_decay", self.weight_decay)?;
        check_size("noise", self.noise)?;
        check_size("embedding_noise", self.embedding_noise)?;
        if let Checkpoints::At(list) = &self.checkpoints {
            let last = list.iter().max().unwrap_or(&0);
            ensure!(
                last <= steps,
                "there is a checkpoint at step {last}, and training ends at {steps}",
                "train for longer, or leave it out"
            );
        }
        self.penalty.iter().try_for_each(|penalty| penalty.check(task, self))
    }
}

/// One penalty, or a list of them.
fn penalties(value: &Value) -> Result<Vec<Penalty>> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let read = |entry: &Value| {
        Penalty::deserialize(entry).map_err(|cause| {
            let help = r#"give { kind = "stretch", weight = 0.03 }, or a list of such penalties"#;
            Error::invalid(format!("a penalty cannot be {entry}: {cause}"), help)
        })
    };
    listed.iter().map(read).collect()
}

pub(crate) fn check_size(name: &str, value: f64) -> Result<()> {
    ensure!(
        value >= 0.0 && value.is_finite(),
        "{name} is {value}",
        "give zero or a positive number"
    );
    Ok(())
}

impl std::fmt::Display for Variation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let settings = self.varied.iter().map(|(name, value)| match name.as_str() {
            "penalty" if self.recipe.penalty.is_empty() => "no penalty".into(),
            "penalty" => {
                Vec::from_iter(self.recipe.penalty.iter().map(Penalty::to_string)).join(" + ")
            }
            _ => format!("{name} = {value}"),
        });
        formatter.write_str(&settings.collect::<Vec<_>>().join(", "))
    }
}
