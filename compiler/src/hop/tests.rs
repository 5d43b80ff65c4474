//! `host-tests/tests/random_graphs` compares results with those of the whole window.

use crate::{Graph, Optimize, Options, Program, Result, compile};

/// Three taps, a pool of two, three taps again, and then `ending`.
fn network(ending: &str) -> String {
    format!(
        "%x = parameter f32[1,64,1,8] %b = constant f32[8] [0.5] %w = constant f32[8,3,1,8] {:?}
         %first = conv %x, %w, %b size=[3,1]
         %pooled = reduce_window %first op=max size=[1,2,1,1] stride=[1,2,1,1]
         %second = conv %pooled, %w, %b size=[3,1] %y = {ending} return %y",
        Vec::from_iter(1..=192)
    )
}

const NEWEST: &str = "slice %second start=[0,28,0,0] size=[1,1,1,8]";
const GREATEST: &str = "reduce %second op=max axes=[1]";

fn with(body: &str, choose: impl FnOnce(&mut Options)) -> Result<Program> {
    let mut options = Options::default();
    choose(&mut options);
    compile(&format!("graph {{ {body} }}").parse::<Graph>()?, &options)
}

#[test]
fn only_new_rows_are_computed() {
    let macs = |hop| with(&network(GREATEST), |it| it.hop = hop).unwrap().macs();
    assert_eq!(
        [None, Some(2), Some(4), Some(3)].map(macs),
        [62 + 29, 2 + 1, 4 + 2, 3 + 29].map(|rows| rows * 192)
    );
}

#[test]
fn only_rows_that_will_be_read_are_kept() {
    let program = with(&network(NEWEST), |it| it.hop = Some(2)).unwrap();
    // Four rows under the first taps, and three under the second.
    assert_eq!(program.report.state_bytes, (4 + 3) * 8 * 4);
}

#[test]
fn the_end_of_reuse_has_a_reason_and_perhaps_a_better_hop() {
    let end = |hop| {
        let end =
            with(&network(GREATEST), |it| it.hop = Some(hop)).unwrap().report.end_of_reuse.unwrap();
        (end.operator, end.better_hop)
    };
    assert_eq!([end(2), end(5)], [("reduce".into(), None), ("reduce_window".into(), Some(6))]);
}

#[test]
fn a_budget_trades_kept_rows_for_work() {
    let widening = "%x = parameter i8[1,64,1,1] %y = convert %x to=f32 %wide = constant f32[16] \
        [1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16] %z = mul %y, %wide %t = tanh %z \
        %m = reduce %t op=max axes=[1] return %m";
    let ram = |choose: &dyn Fn(&mut Options)| {
        let program = with(widening, |it| {
            it.hop = Some(1);
            choose(it);
        });
        program.map(|it| it.ram_bytes())
    };
    let (fastest, smallest) =
        (ram(&|_| {}).unwrap(), ram(&|it| it.optimize = Optimize::Ram).unwrap());
    assert!(fastest > 4096 && smallest < 512, "{fastest} and {smallest}");
    assert!(ram(&|it| it.ram = Some(1000)).unwrap() <= 1000);
    assert_eq!(ram(&|it| it.ram = Some(60)).unwrap_err().option(), Some("ram"));
}

#[test]
fn mistakes_name_their_option() {
    let stateful = "%x = parameter f32[4] %s = state f32[4] [0] %y = add %x, %s next %y return %y";
    for (body, hop, time_axis, option, words) in [
        (&*network(NEWEST), Some(0), None, "hop", "the window has 64 steps"),
        (&network(NEWEST), Some(65), None, "hop", "`hop` is 65"),
        (&network(NEWEST), Some(1), Some(2), "time_axis", "no axis 2 that is longer"),
        (&network(NEWEST), Some(1), Some(4), "time_axis", "no axis 4"),
        (&network(NEWEST), None, Some(1), "time_axis", "without `hop`"),
        (stateful, Some(1), None, "hop", "no state of its own"),
    ] {
        let error = with(body, |it| (it.hop, it.time_axis) = (hop, time_axis)).unwrap_err();
        assert!(error.option() == Some(option) && error.to_string().contains(words), "{error}");
    }
}
