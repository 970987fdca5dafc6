//! Formulas of the coordinates, parsed straight into a graph.
//!
//! ```text
//! sum     = product (("+" | "-") product)*
//! product = signed (("*" | "/") signed)*
//! signed  = ("+" | "-") signed | atom ("^" signed)?      so -x^2 is −(x²), and 2^3^2 is 2⁹
//! atom    = number | name | function "(" sum ")" | "(" sum ")"
//! ```

use std::f64::consts::{E, PI, TAU};

use pullback_graph::{Function, Graph, NodeId};
use winnow::Parser as _;
use winnow::ascii::float;
use winnow::combinator::alt;
use winnow::error::EmptyError;
use winnow::token::{any, take_while};

use crate::error::suggest;
use crate::{Error, Result};

/// The deepest nesting of brackets, signs and powers.
const MAX_DEPTH: usize = 200;

const CONSTANTS: [(&str, f64); 4] = [("pi", PI), ("π", PI), ("tau", TAU), ("e", E)];

#[rustfmt::skip]
const FUNCTIONS: [(&str, Function); 22] = {
    use Function::*;
    [
        ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos), ("atan", Atan),
        ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh), ("asinh", Asinh), ("acosh", Acosh),
        ("atanh", Atanh), ("exp", Exp), ("log", Log), ("ln", Log), ("sqrt", Sqrt), ("abs", Abs),
        ("erf", Erf), ("sigmoid", Sigmoid), ("softplus", Softplus), ("relu", Relu), ("gelu", Gelu),
    ]
};

/// Adds the vector of some formulas to a graph whose input is the coordinates.
pub(super) fn embed(graph: &mut Graph, names: &[String], formulas: &[String]) -> Result<NodeId> {
    let mut variables = Vec::new();
    for (n, name) in names.iter().enumerate() {
        variables.push((name.as_str(), graph.slice(Graph::INPUT, 0, n, 1, 1)?));
    }
    let mut components = Vec::new();
    for formula in formulas {
        let value = parse(graph, &variables, formula)?;
        let node = value.node(graph)?;
        components.push(graph.reshape(node, &[1])?);
    }
    Ok(graph.concat(&components, 0)?)
}

/// The value of a formula with no coordinates, such as `2*pi`.
pub fn evaluate_constant(formula: &str) -> Result<f64> {
    match parse(&mut Graph::new(&[1])?, &[], formula)? {
        Value::Number(number) => Ok(number),
        Value::Node(_) => unreachable!("only coordinates make nodes"),
    }
}

fn parse(graph: &mut Graph, variables: &[(&str, NodeId)], formula: &str) -> Result<Value> {
    let mut parser = Parser { graph, variables, formula, rest: formula, depth: 0 };
    let value = parser.sum()?;
    parser.expect(Token::End, "an operator")?;
    Ok(value)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Symbol(char),
    End,
}

fn token<'a>(input: &mut &'a str) -> Token<'a> {
    let starts_name = input.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let starts_number = input.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let name = take_while(1.., |c: char| starts_name && (c.is_alphanumeric() || c == '_'));
    let symbol = any.map(|symbol| match symbol {
        '−' | '–' => '-',
        '×' | '·' => '*',
        other => other,
    });
    let token: std::result::Result<_, EmptyError> = alt((
        name.map(Token::Name),
        float.verify(|_| starts_number).map(Token::Number),
        "**".value(Token::Symbol('^')),
        symbol.map(Token::Symbol),
    ))
    .parse_next(input);
    token.unwrap_or(Token::End)
}

/// Numbers are kept apart from nodes, so that `x^(6/3)` has the exponent 2 exactly.
#[derive(Clone, Copy)]
enum Value {
    Number(f64),
    Node(NodeId),
}

impl Value {
    fn node(self, graph: &mut Graph) -> Result<NodeId> {
        match self {
            Self::Number(number) => Ok(graph.scalar(number)?),
            Self::Node(node) => Ok(node),
        }
    }
}

struct Parser<'a> {
    graph: &'a mut Graph,
    variables: &'a [(&'a str, NodeId)],
    formula: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Token<'a> {
        self.rest = self.rest.trim_start();
        token(&mut { self.rest })
    }

    /// Takes the next token if it is one of these symbols.
    fn symbol(&mut self, choices: &[char]) -> Option<char> {
        let next = self.peek();
        let found = choices.iter().copied().find(|&choice| next == Token::Symbol(choice))?;
        token(&mut self.rest);
        Some(found)
    }

    fn expect(&mut self, wanted: Token, description: &str) -> Result<()> {
        match self.peek() {
            next if next == wanted => {
                token(&mut self.rest);
                Ok(())
            }
            Token::Name(_) | Token::Number(_) | Token::Symbol('(') => Err(self.error(
                &format!("expected {description}"),
                "write products with *, as in 2*sin(u)",
            )),
            Token::Symbol(',') => Err(self.error(
                &format!("expected {description}"),
                "write decimals with a point, and give each formula as a text of its own",
            )),
            _ => Err(self.error(
                &format!("expected {description}"),
                "check the brackets; the operators are + - * / ^",
            )),
        }
    }

    fn error(&self, problem: &str, help: &str) -> Error {
        let shown: String = self.formula.chars().take(200).collect();
        let place = match self.rest.trim_start() {
            "" => "at its end".into(),
            rest => {
                format!("at character {}", self.formula.chars().count() - rest.chars().count() + 1)
            }
        };
        Error::invalid(format!("in the formula {shown:?}, {place}: {problem}"), help)
    }

    fn sum(&mut self) -> Result<Value> {
        self.chain(&['+', '-'], Self::product)
    }

    fn product(&mut self) -> Result<Value> {
        self.chain(&['*', '/'], Self::signed)
    }

    fn chain(
        &mut self,
        operators: &[char],
        operand: fn(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let mut left = operand(self)?;
        while let Some(operator) = self.symbol(operators) {
            let right = operand(self)?;
            left = self.binary(operator, left, right)?;
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Value> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(
                &format!("nested more than {MAX_DEPTH} deep"),
                "use a network as the embedding",
            ));
        }
        self.depth += 1;
        let value = if let Some(sign) = self.symbol(&['+', '-']) {
            let operand = self.signed()?;
            self.binary('*', Value::Number(if sign == '-' { -1.0 } else { 1.0 }), operand)
        } else {
            let base = self.atom()?;
            match self.symbol(&['^']) {
                Some(_) => self.signed().and_then(|exponent| self.binary('^', base, exponent)),
                None => Ok(base),
            }
        };
        self.depth -= 1;
        value
    }

    fn atom(&mut self) -> Result<Value> {
        let next = self.peek();
        let value = match next {
            Token::Symbol('(') => return self.bracketed(),
            Token::Number(number) => self.finite(number)?,
            Token::Name(name) => {
                match (find(self.variables, name), find(&CONSTANTS, name), find(&FUNCTIONS, name)) {
                    (Some(node), ..) => Value::Node(node),
                    (_, Some(number), _) => Value::Number(number),
                    (.., Some(function)) => {
                        token(&mut self.rest);
                        return self.call(name, function);
                    }
                    _ => {
                        return Err(self.error(
                            &format!("{name:?} is not known"),
                            &suggest(name, &self.names()),
                        ));
                    }
                }
            }
            _ => {
                return Err(self.error(
                    "expected a number, a name or a bracket",
                    "check for a missing operand",
                ));
            }
        };
        token(&mut self.rest);
        Ok(value)
    }

    fn names(&self) -> Vec<String> {
        let variables = self.variables.iter().map(|variable| variable.0);
        variables
            .chain(CONSTANTS.map(|constant| constant.0))
            .chain(FUNCTIONS.map(|function| function.0))
            .map(String::from)
            .collect()
    }

    fn bracketed(&mut self) -> Result<Value> {
        token(&mut self.rest);
        let value = self.sum()?;
        self.expect(Token::Symbol(')'), "an operator or \")\"")?;
        Ok(value)
    }

    fn call(&mut self, name: &str, function: Function) -> Result<Value> {
        if self.peek() != Token::Symbol('(') {
            return Err(self.error(
                "expected \"(\"",
                &format!("write {name}(u), and its square as {name}(u)^2"),
            ));
        }
        let argument = self.bracketed()?.node(self.graph)?;
        let result = self.graph.map(function, argument)?;
        if self.graph[result].varies {
            return Ok(Value::Node(result));
        }
        self.finite(self.graph.constant_value(result)?.get(0))
    }

    fn finite(&self, number: f64) -> Result<Value> {
        if number.is_finite() {
            return Ok(Value::Number(number));
        }
        Err(self.error(
            &format!("a constant comes to {number}"),
            "look for a division by zero, or a root or logarithm of a negative number",
        ))
    }

    fn binary(&mut self, operator: char, left: Value, right: Value) -> Result<Value> {
        if let (Value::Number(a), Value::Number(b)) = (left, right) {
            return self.finite(match operator {
                '+' => a + b,
                '-' => a - b,
                '*' => a * b,
                '/' => a / b,
                _ => a.powf(b),
            });
        }
        let (a, b) = (left.node(self.graph)?, right.node(self.graph)?);
        let graph = &mut *self.graph;
        Ok(Value::Node(match (operator, right) {
            ('+', _) => graph.add(a, b)?,
            ('-', _) => graph.sub(a, b)?,
            ('*', _) => graph.mul(a, b)?,
            ('/', _) => graph.div(a, b)?,
            (_, Value::Number(exponent)) => graph.map(Function::Power(exponent), a)?,
            _ => {
                let logarithm = graph.map(Function::Log, a)?;
                let exponent = graph.mul(logarithm, b)?;
                graph.map(Function::Exp, exponent)?
            }
        }))
    }
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}
