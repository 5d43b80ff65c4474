//! The same builders from a build script's side: in the evaluator, and on shapes that are degenerate.

use microfuse_compiler::{
    Constant, DctNorm, ElementType::F32, Evaluator, FrontEnd, Graph, Options, PadMode, Preset,
    Result, Type, Value, compile,
};

use crate::{assert_matches, clip};

#[test]
fn each_call_of_a_graph_with_a_filter_has_its_own_state() -> Result<()> {
    let mut filter = Graph::new();
    let block = filter.parameter("block", Type::new(F32, &[128]))?;
    let sos = filter.npy("fixtures/sound/sos.npy")?;
    let filtered = filter.sosfilt(block, 0, sos)?;
    filter.output("", filtered)?;

    let mut graph = Graph::new();
    let ramp = graph.range(F32, 256)?;
    let even = graph.strided_slice(ramp, 0, 0..256, 2)?;
    let (block, late) = (graph.parameter("", Type::new(F32, &[128]))?, graph.state(even)?);
    graph.call(&filter, &[late])?;
    let filtered = graph.call(&filter, &[block])?[0];
    graph.set_next(late, block)?;
    graph.output("", filtered)?;
    graph.output("", late)?;

    // Through the text form, which must keep the filter's factors.
    let graph: Graph = graph.to_string().parse()?;
    let (mut evaluator, mut all) = (Evaluator::new(&graph), Vec::new());
    let mut before = Vec::from_iter((0..128).map(|n| 2.0 * n as f32));
    for block in clip::<384>().chunks(128) {
        let outputs = evaluator.run(&[Constant::new(&[128], block)?])?;
        all.extend(outputs[0].to_vec::<f32>()?);
        assert_eq!(outputs[1].to_vec::<f32>()?, std::mem::replace(&mut before, block.to_vec()));
    }
    assert_matches(&all, "through_sos");
    Ok(())
}

#[test]
fn a_degenerate_shape_is_refused_by_the_builder_or_else_compiles() -> Result<()> {
    fn front(preset: Preset) -> FrontEnd {
        let mut front = FrontEnd::default();
        (front.preset, front.sample_rate, front.hop) =
            (Some(preset), Some(8000.0), Some(usize::MAX));
        (front.frame, front.fft, front.mels) = (Some(1), Some(2), Some(1));
        (front.coefficients, front.pad_end) = (Some(1), Some(true));
        front
    }
    let builders: &[fn(&mut Graph, Value) -> Result<Value>] = &[
        |graph, x| graph.rfft(x, 0, 1),
        |graph, x| graph.irfft(x, 0, 1),
        |graph, x| graph.fft(x, 0, 3),
        |graph, x| graph.frames(x, 0, 1, usize::MAX),
        |graph, x| graph.complex(x, x),
        |graph, x| graph.complex_product(x, x),
        |graph, x| graph.pad_axis(x, 0, (3, 2), PadMode::Reflect),
        |graph, x| graph.strided_slice(x, 0, 0..1, usize::MAX),
        |graph, x| graph.dct(x, 0, 1, DctNorm::Ortho),
        |graph, x| graph.mfcc(x, &front(Preset::TfSignal)),
        |graph, x| graph.mfcc(x, &front(Preset::Torchaudio)),
        |graph, x| graph.mfcc(x, &front(Preset::Librosa)),
        |graph, x| {
            let factors = graph.constant(Constant::new(&[2], &[2, 1])?);
            graph.lfilter(x, 0, factors, factors)
        },
    ];
    for (number, build) in builders.iter().enumerate() {
        let mut accepted = 0;
        for dims in [&[][..], &[0], &[1], &[0, 2], &[2, 0], &[1, 2], &[2, 0, 2]] {
            let mut graph = Graph::new();
            let x = graph.parameter("", Type::new(F32, dims))?;
            if let Ok(y) = build(&mut graph, x) {
                graph.output("", y)?;
                let refusal = compile(&graph, &Options::default()).err();
                assert_eq!(refusal, None, "builder {number} on {dims:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 0, "builder {number} takes nothing");
    }
    Ok(())
}
