//! Files with several entry points. Cases among the fixtures check what the chosen one computes.

use std::path::Path;

use super::refusals::invalid;
use crate::{Options, Result, import::Context, ir::Graph};

fn import(file: &str, signature: Option<&str>) -> Result<Graph> {
    let options = Options { signature: signature.map(String::from), ..Options::default() };
    crate::load::from_bytes(&invalid(file), &mut Context::new(Path::new("model.tflite"), &options))
}

const ALL: &str = r#""custom", "store", "load", "branch", "lost""#;

#[test]
fn several_signatures_need_a_choice() {
    assert_eq!(
        import("signatures", None).unwrap_err().to_string(),
        format!(
            "the file has 5 signatures: {ALL}\nhelp: choose one, as in `signature = \"custom\"`"
        )
    );
}

#[test]
fn a_name_that_the_file_lacks_is_the_fault_of_the_option() {
    for (file, advice) in [("signatures", ALL), ("two_rests", "remove `signature`")] {
        let error = import(file, Some("stor")).unwrap_err();
        assert_eq!(error.option(), Some("signature"));
        assert!(error.to_string().ends_with(advice), "{error}");
    }
}

#[test]
fn another_format_refuses_the_option() {
    let options = Options { signature: Some("main".into()), ..Options::default() };
    for model in ["onnx/operators/control/model.onnx", "stablehlo/named/model.mlir"] {
        let error =
            crate::load::file(&super::fixtures().join("..").join(model), &options).unwrap_err();
        assert_eq!(error.option(), Some("signature"), "{model}: {error}");
    }
}

#[test]
fn the_chosen_signature_names_the_ports_whatever_the_others_hold() {
    let graph = import("signatures", Some("store")).unwrap();
    assert_eq!([&*graph.inputs[0].name, &*graph.outputs[0].name], ["store_in", "store_out"]);
}

#[test]
fn a_signature_that_cannot_be_compiled_says_why() {
    for (signature, expected) in [
        ("custom", "this custom operator is unknown"),
        ("branch", "this custom operator is unknown"),
        ("load", r#"the signature reads the variable "total", but never sets it"#),
        ("lost", r#"the signature "lost" names subgraph 9, but the file has 4"#),
    ] {
        let message = import("signatures", Some(signature)).unwrap_err().to_string();
        assert!(message.contains(expected), "{signature}: {message}");
    }
}
