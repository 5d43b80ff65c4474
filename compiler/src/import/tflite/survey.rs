//! Finds every operator and type that cannot be compiled, before any is lowered.

use super::{
    ops::complex,
    schema::{Model, Operator, Subgraph},
    signature::Signature,
    table,
    tensor::TensorInfo,
};
use crate::{Result, import::Unsupported};

pub(super) fn check(model: &Model, signature: &Signature) -> Result<()> {
    let mut unsupported = Unsupported::default();
    for index in signature.reach(model)? {
        let subgraph = &model.subgraphs[index];
        for (position, operator) in subgraph.operators.iter().enumerate() {
            if let Some(reason) = objection(subgraph, operator) {
                let origin = subgraph.origin(position);
                match index {
                    0 => unsupported.add(origin, reason),
                    _ => unsupported.add(format_args!("subgraph {index}, {origin}"), reason),
                }
            }
        }
    }
    let main = &model.subgraphs[signature.subgraph];
    for (side, tensors) in [("input", &main.inputs), ("output", &main.outputs)] {
        for (position, &tensor) in tensors.iter().enumerate() {
            if let Some(reason) = tensor_objection(&main.tensors[tensor]) {
                unsupported.add(format_args!("{side} {position}"), reason);
            }
        }
    }
    unsupported.into_result()
}

fn objection(subgraph: &Subgraph, operator: &Operator) -> Option<String> {
    let Some(entry) = table::find(operator) else {
        return Some(advice(operator).into());
    };
    let mut tensors = operator.inputs.iter().flatten().chain(&operator.outputs);
    if let Some(reason) = tensors.find_map(|&tensor| tensor_objection(&subgraph.tensors[tensor])) {
        return Some(reason);
    }
    if subgraph.has_complex(operator) && complex::rule(entry.name).is_none() {
        let advice = "apply it to `tf.abs`, or to `tf.math.real` and `tf.math.imag`";
        return Some(format!("it does not take complex numbers; {advice}"));
    }
    let ty = entry.data_type(subgraph, operator)?;
    let types = entry.types.replace(' ', ", ");
    (!entry.takes(ty)).then(|| format!("it takes {types}, not {ty}; change its type in the export"))
}

fn advice(operator: &Operator) -> &'static str {
    match &*operator.kind {
        kind if operator.is_custom && kind.starts_with("FlexTensorList") => {
            "a Flex operator needs all of TensorFlow; give the recurrent model a fixed batch size, \
             and export without `SELECT_TF_OPS`"
        }
        kind if operator.is_custom && kind.starts_with("Flex") && kind.contains("FFT") => {
            "TFLite has only the forward real transform; use `tf.signal.rfft` or `tf.signal.stft`, \
             or export from JAX or PyTorch, whose other transforms compile"
        }
        kind if operator.is_custom && kind.starts_with("Flex") => {
            "a Flex operator needs all of TensorFlow; replace the layer, and export without \
             `SELECT_TF_OPS`"
        }
        "ethos-u" | "edgetpu-custom-op" => {
            "it runs only on an accelerator; use the model as it was before that vendor's compiler"
        }
        _ if operator.is_custom => {
            "this custom operator is unknown; build the layer from builtin operators, and export \
             without `allow_custom_ops`"
        }
        "WHERE" | "UNIQUE" | "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5" => {
            "the size of its output depends on the data; end the model before it"
        }
        "RANDOM_STANDARD_NORMAL" | "RANDOM_UNIFORM" | "MULTINOMIAL" => {
            "a model has no source of random numbers; export with `training=False`, or pass them \
             in as an input"
        }
        _ => "this operator is not supported; replace the layer, or end the model before it",
    }
}

fn tensor_objection(info: &TensorInfo) -> Option<String> {
    let ty = info.ty.name();
    let way_out = match ty {
        _ if info.exotic_storage.is_some() => {
            return Some(format!("{info} {}", info.exotic_storage?));
        }
        _ if info.ty.is_storage_only() && info.data.is_empty() => {
            "only weights can have that type, so keep activations in f32, i8 or i16"
        }
        _ if info.ty.element().is_some() => return None,
        "string" => "turn text into numbers before the model",
        "variant" => "give the recurrent model a fixed batch size, so that it needs no tensor list",
        "complex128" => "compute spectra in f32",
        _ => "export with f32, i8 or i16",
    };
    Some(format!("{info} has the type {ty}; {way_out}"))
}
