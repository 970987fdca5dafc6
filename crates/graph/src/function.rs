//! The functions of one variable that a graph can apply to each element.

/// A function of one variable. Its first two derivatives are stated once, in [`rules`](crate::rules).
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "most variants are the function of the same name")]
pub enum Function {
    Exp,
    Log,
    Sqrt,
    Reciprocal,
    /// x^p. A negative x is allowed where p is a whole number.
    Power(f64),
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    /// 1 − erf x
    Erfc,
    Sigmoid,
    /// log(1 + eˣ)
    Softplus,
    /// x / (1 + |x|)
    Softsign,
    /// x·sigmoid(x)
    Silu,
    /// x·tanh(softplus x)
    Mish,
    /// x·Φ(x)
    Gelu,
    /// The tanh approximation of GELU.
    GeluTanh,
    /// x above zero, α(eˣ − 1) below.
    Elu(f64),
    Relu,
    /// x above zero, and x times this slope below.
    LeakyRelu(f64),
    Abs,
    /// x, held between a lower and an upper bound. Either may be infinite.
    Clip(f64, f64),
    /// x·clip(x/6 + 1/2, 0, 1)
    HardSwish,
    Sign,
    Floor,
    /// To the nearest whole number, and halves to the even one.
    Round,
}

impl Function {
    /// Whether the function or its first derivative jumps somewhere.
    pub fn is_kinked(self) -> bool {
        match self {
            Self::Elu(slope) | Self::LeakyRelu(slope) => slope != 1.0,
            Self::Clip(low, high) => low.is_finite() || high.is_finite(),
            Self::Relu | Self::Abs | Self::HardSwish => true,
            _ => self.jumps(),
        }
    }

    /// Whether the function is constant between jumps.
    pub fn jumps(self) -> bool {
        matches!(self, Self::Sign | Self::Floor | Self::Round)
    }
}
