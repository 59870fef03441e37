//! What `model` knows of calls, for SQL. Each function takes a call's name, and gives NULL for NULL.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use rustc_hash::FxHashMap;

use super::Scalar;
use crate::columnar::between_calls;
use crate::model::{Call, CallKind, Flow, Operation, Phase};

pub(super) fn all() -> [Scalar; 12] {
    [
        Scalar::new("collective_wait", DataType::Utf8, |names| {
            Ok(Arc::new(StringArray::from(each(&names[0], &collective_wait)?)))
        }),
        Scalar::new("collective_operation", DataType::Int32, |names| {
            Ok(Arc::new(Int32Array::from(each(&names[0], &collective_operation)?)))
        }),
        Scalar::new("has_counts", DataType::Boolean, |names| {
            holds(&names[0], |call| call.operation.is_some_and(Operation::has_counts))
        }),
        Scalar::new("starts_mpi", DataType::Boolean, |names| holds(&names[0], |call| call.starts_mpi)),
        Scalar::new("is_poll", DataType::Boolean, |names| holds(&names[0], |call| call.is_poll)),
        Scalar::new("moves_messages", DataType::Boolean, |names| {
            holds(&names[0], |call| matches!(call.kind, CallKind::PointToPoint | CallKind::Completion))
        }),
        Scalar::new("is_probe", DataType::Boolean, |names| holds(&names[0], |call| call.is_probe)),
        Scalar::new("is_synchronous", DataType::Boolean, |names| holds(&names[0], |call| call.is_synchronous)),
        Scalar::new("is_immediate", DataType::Boolean, |names| holds(&names[0], |call| call.is_immediate)),
        Scalar::new("is_init", DataType::Boolean, |names| holds(&names[0], |call| call.phase == Phase::Init)),
        Scalar::new("is_finalize", DataType::Boolean, |names| holds(&names[0], |call| call.phase == Phase::Finalize)),
        // It takes a burst's `prev_call` and `next_call`, and is never NULL.
        Scalar::new("is_between_calls", DataType::Boolean, |names| {
            Ok(Arc::new(BooleanArray::from(between_calls(&names[0], &names[names.len() - 1]))))
        }),
    ]
}

/// A number that two collective calls share if they can meet. A blocking call never meets a non-blocking one.
fn collective_operation(call: &Call) -> Option<i32> {
    Some(2 * call.operation? as i32 + i32::from(call.is_immediate))
}

/// The wait state that a collective can have.
fn collective_wait(call: &Call) -> Option<&'static str> {
    Some(match call.operation?.flow() {
        Flow::Barrier => "wait_at_barrier",
        Flow::AllToAll => "wait_at_nxn",
        Flow::AllToRoot => "early_reduce",
        Flow::RootToAll => "late_broadcast",
        Flow::Prefix => "early_scan",
    })
}

fn holds(names: &ArrayRef, property: fn(&Call) -> bool) -> Result<ArrayRef> {
    Ok(Arc::new(BooleanArray::from(each(names, &|call| Some(property(call)))?)))
}

/// Looks at each distinct name once.
fn each<T: Copy>(names: &dyn Array, answer: &dyn Fn(&Call) -> Option<T>) -> Result<Vec<Option<T>>> {
    if let Some(dictionary) = names.as_any_dictionary_opt().filter(|dictionary| !dictionary.values().is_empty()) {
        let answers = each(dictionary.values(), answer)?;
        let keys = dictionary.normalized_keys().into_iter().enumerate();
        return Ok(keys.map(|(row, key)| answers[key].filter(|_| names.is_valid(row))).collect());
    }
    let names = cast(names, &DataType::Utf8View)?;
    let mut known = FxHashMap::<&str, Option<T>>::default();
    let mut look_up = |name| *known.entry(name).or_insert_with(|| answer(&Call::named(name)));
    Ok(names.as_string_view().iter().map(|name| name.and_then(&mut look_up)).collect())
}
