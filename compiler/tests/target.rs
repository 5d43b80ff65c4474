//! How build scripts and the command find the target.

use std::process::Command;

use microfuse_compiler::{Graph, Options, Target, compile};

const MAINLINE: &str = "thumbv8m.main-none-eabihf";

#[test]
fn a_triple_and_its_flags_give_the_target() {
    for (triple, flags, expected) in [
        ("thumbv6m-none-eabi", &[][..], Target::ArmV6M),
        ("thumbv7em-none-eabi", &[], Target::Dsp { fpu: false }),
        (MAINLINE, &[], Target::Dsp { fpu: true }),
        (MAINLINE, &["-C", "target-cpu=cortex-m85"], Target::Helium { fpu: true }),
        (MAINLINE, &["-Ctarget-feature=+mve,+lob"], Target::Helium { fpu: false }),
        ("riscv32i-unknown-none-elf", &[], Target::Scalar),
        ("x86_64-unknown-freebsd", &[], Target::X86_64),
        ("wasm32-unknown-unknown", &[], Target::Portable),
    ] {
        assert_eq!(Target::from_triple(triple, flags), Ok(expected), "{triple} {flags:?}");
    }
}

#[test]
fn a_mistyped_triple_is_refused_with_advice() {
    for (typed, advice) in [
        ("thumbv7em-none-eabihff", "did you mean thumbv7em-none-eabihf?"),
        ("thumbv7em-none-eabifh", "did you mean thumbv7em-none-eabi"),
        ("thumbv8m-none-eabihf", "did you mean thumbv8m.main-none-eabihf?"),
        ("thumbv6m-none-eabihf", "did you mean thumbv6m-none-eabi?"),
        ("riscv32imac-none-elf", "did you mean riscv32imac-unknown-none-elf?"),
        ("x86_64-unknwon-freebsd", "did you mean x86_64-unknown-freebsd?"),
        ("m4", "such as thumbv6m-none-eabi"),
        ("", "such as thumbv6m-none-eabi"),
    ] {
        let error = Target::from_triple(typed, &[]).unwrap_err().to_string();
        assert!(error.contains("is no known target") && error.contains(advice), "{error}");
    }
}

/// The environment belongs to the whole process, so the test starts itself again with another.
#[test]
fn a_build_script_finds_the_target_in_its_environment() {
    if std::env::var_os("CARGO_ENCODED_RUSTFLAGS").is_some() {
        return println!("found {:?}", Target::from_cargo_env());
    }
    assert!(Target::from_cargo_env().unwrap_err().to_string().contains("no build script"));
    for (triple, flags, expected) in [
        (MAINLINE, "", "Ok(Dsp { fpu: true })"),
        (MAINLINE, "-C\x1ftarget-cpu=cortex-m55", "Ok(Helium { fpu: true })"),
        ("thumbv8m.main-none-eabi", "-Ctarget-cpu=cortex-m55", "--cfg microfuse_coprocessor_on"),
        ("a-custom-target", "", "Ok(Portable)"),
    ] {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["a_build_script", "--nocapture"])
            .envs([("TARGET", triple), ("CARGO_ENCODED_RUSTFLAGS", flags)])
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains(expected), "{triple} {flags:?}: {printed}");
    }
}

#[cfg(feature = "cli")]
mod command {
    use super::*;

    const MODEL: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../boards/models/waveform/model.tflite");

    /// What it prints, as an error if it fails.
    fn inspect(arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_microfuse"));
        let output = command.arg("inspect").args(arguments).output().unwrap();
        let [printed, error] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok(printed) } else { Err(error) }
    }

    #[test]
    fn the_last_processor_in_the_flags_counts() {
        let kernels =
            |flags| inspect(&[MODEL, "--target", MAINLINE, "--rustflags", flags]).unwrap();
        assert!(kernels("-Ctarget-cpu=cortex-m33 -C target-cpu=cortex-m55").contains("helium"));
        let m33 = kernels("-Ctarget-cpu=cortex-m55 -C target-cpu=cortex-m33");
        assert!(m33.contains("dsp") && !m33.contains("helium"), "{m33}");
    }

    #[test]
    fn a_mistyped_target_shows_before_the_model_is_read() {
        let error = inspect(&["absent.tflite", "--target", "thumbv7em-none-eabihff"]).unwrap_err();
        assert!(error.contains("did you mean thumbv7em-none-eabihf?"), "{error}");
    }
}

#[test]
fn only_a_model_that_computes_in_floats_asks_for_them() {
    for (name, asks) in [("float", true), ("digits", false), ("waveform", false)] {
        let path = format!("{}/../boards/models/{name}/model.tflite", env!("CARGO_MANIFEST_DIR"));
        let program = compile(&Graph::import(path, None).unwrap(), &Options::default()).unwrap();
        assert_eq!(program.to_rust("Model").unwrap().contains("require_floats"), asks, "{name}");
    }
}
