//! Weights in files beside the model.

use std::{env, fs, path::PathBuf, process};

use super::messages::*;
use crate::{Result, eval, ir::Graph};

/// A folder with `outside.data`, and `model/weights.data`. Each holds the floats 1, 2 and 3.
struct Folder(PathBuf);

impl Folder {
    fn new(test: &str) -> Self {
        let root = env::temp_dir().join(format!("microfuse-onnx-{test}-{}", process::id()));
        fs::create_dir_all(root.join("model")).unwrap();
        for file in ["outside.data", "model/weights.data"] {
            fs::write(root.join(file), [1f32, 2.0, 3.0].map(f32::to_le_bytes).concat()).unwrap();
        }
        Self(root)
    }

    /// Imports a model that gives two floats from `location`.
    fn import(&self, location: &str, offset: &str) -> Result<(Graph, Vec<PathBuf>)> {
        let entries = [("location", location), ("offset", offset), ("length", "8")];
        let weights =
            entries.iter().fold(tensor("y", FLOAT, &[2]).int(14, 1), |tensor, (key, value)| {
                tensor.with(13, field(1, key).with(2, value))
            });
        let path = self.0.join("model/model.onnx");
        fs::write(&path, model(graph(&[2], &[]).with(5, weights))).unwrap();
        crate::load::file(&path, &Default::default())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

#[test]
fn external_weights_are_read_and_tracked() {
    let folder = Folder::new("tracked");
    let (graph, files) = folder.import("weights.data", "4").unwrap();
    assert_eq!(eval::constant(&graph, graph.results[0]).unwrap().floats(), [2.0, 3.0]);
    assert_eq!(files[1..], [folder.0.join("model/weights.data")]);
    assert_mentions(folder.import("weights.data", "8"), &["tensor \"y\"", "too short"]);
    assert_mentions(folder.import("weights.data", &u64::MAX.to_string()), &["too short"]);
    assert_mentions(folder.import("weights.data", "-4"), &["its offset \"-4\" is not a number"]);
    assert_mentions(folder.import(".", "0"), &["not a file", "beside the model"]);
    assert_mentions(
        folder.import("absent.data", "0"),
        &["\"absent.data\"", "cannot read", "beside the model"],
    );
}

#[test]
fn capitals_spaces_and_accents_change_nothing() {
    let folder = Folder::new("à essayer");
    let path = folder.0.join("Modèle 1.ONNX");
    let graph = graph(&[2], &[field(4, "Relu").with(1, "x").with(2, "côté gauche")])
        .with(1, field(4, "Abs").with(1, "côté gauche").with(2, "y"));
    fs::write(&path, model(graph)).unwrap();
    assert_eq!(crate::load::file(&path, &Default::default()).unwrap().1, [path]);
}

#[test]
fn external_weights_must_lie_under_the_folder_of_the_model() {
    let folder = Folder::new("outside");
    let outside = folder.0.join("outside.data");
    let mut locations = vec!["../outside.data", outside.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.0.join("model/link.data")).unwrap();
        locations.push("link.data");
    }
    for location in locations.drain(..) {
        assert_mentions(folder.import(location, "0"), &["not under the model's folder"]);
    }
}

#[cfg(unix)]
#[test]
fn a_model_and_its_weights_may_link_into_one_folder() {
    let folder = Folder::new("cache");
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, folder.0.join("model").join(name)).unwrap()
    };
    fs::create_dir_all(folder.0.join("blobs/deeper")).unwrap();
    for copy in ["blobs/5e1f", "blobs/deeper/77c0"] {
        fs::copy(folder.0.join("outside.data"), folder.0.join(copy)).unwrap();
    }
    link("../blobs/a93b", "model.onnx");
    link("../blobs/5e1f", "model.onnx_data");
    link("../blobs/deeper/77c0", "deeper.data");
    link("../outside.data", "outside.data");
    let (graph, _) = folder.import("model.onnx_data", "4").unwrap();
    assert_eq!(eval::constant(&graph, graph.results[0]).unwrap().floats(), [2.0, 3.0]);
    for location in ["../blobs/5e1f", "deeper.data", "outside.data"] {
        assert_mentions(folder.import(location, "0"), &["not under the model's folder"]);
    }
}
