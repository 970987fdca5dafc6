//! The library's errors as Python exceptions.

use pullback::{Error, GeometryError, engine, onnx};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(pullback._errors, FileError);
import_exception!(pullback._errors, InputError);
import_exception!(pullback._errors, TooLargeError);
import_exception!(pullback._errors, UnknownNameError);

/// Raises the error of a library call as the matching subclass of `PullbackError`.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let error = error.into();
            let arguments = (error.to_string(), error.help());
            match error {
                Error::Geometry(GeometryError::Device(cause)) => match cause.downcast::<PyErr>() {
                    Ok(raised) => *raised,
                    Err(_) => InputError::new_err(arguments),
                },
                Error::Geometry(
                    GeometryError::Unknown { .. }
                    | GeometryError::Onnx(onnx::Error::UnknownLayer { .. }),
                ) => UnknownNameError::new_err(arguments),
                Error::Geometry(
                    GeometryError::File { .. }
                    | GeometryError::Onnx(
                        onnx::Error::Read { .. } | onnx::Error::ExternalData { .. },
                    ),
                ) => FileError::new_err(arguments),
                Error::Geometry(
                    GeometryError::TooLarge { .. }
                    | GeometryError::Engine(
                        engine::Error::TooLarge(_) | engine::Error::OutOfMemory { .. },
                    ),
                ) => TooLargeError::new_err(arguments),
                _ => InputError::new_err(arguments),
            }
        })
    }
}
