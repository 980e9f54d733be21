//! Any set of a file's edits can be put together.

use gate::random::draw;
use orchestrator::weave::{Overlap, Weave};

#[test]
fn edits_that_append_at_one_place_combine_freely() {
    for end in ["", "\n"] {
        let mut weave = Weave::new(&format!("# Rules{end}"));
        assert_eq!(
            weave.add(1, &[], &format!("# Rules\none{end}")),
            Overlap::default()
        );
        assert_eq!(
            weave.add(2, &[], &format!("# Rules\ntwo{end}")),
            Overlap::default()
        );
        assert_eq!(
            weave.add(3, &[1], &format!("# Rules\none\nthree{end}")),
            Overlap::default()
        );
        assert_eq!(weave.text(&[2, 3]), format!("# Rules\ntwo\nthree{end}"));
        assert_eq!(
            weave
                .add(4, &[1], &format!("# Rules\none\ntwo{end}"))
                .repeats,
            Some(2)
        );
    }
}

#[test]
fn edits_of_one_line_exclude_or_need_each_other() {
    let mut weave = Weave::new("description: old\nbody\n");
    weave.add(1, &[], "description: one\nbody\n");
    assert_eq!(weave.add(2, &[], "description: two\nbody\n").excludes, [1]);
    assert_eq!(weave.add(3, &[1], "description: three\nbody\n").needs, [1]);
    assert_eq!(weave.text(&[1, 3]), "description: three\nbody\n");
}

#[test]
fn every_text_that_was_proposed_can_be_had_back() {
    for seed in 0..100 {
        let mut texts = vec![(Vec::new(), "a\n\nb\nc\n".to_owned())];
        let mut weave = Weave::new(&texts[0].1);
        for lap in 1..12 {
            let pick = |which: usize, of: usize| draw(seed, (lap * 9 + which) as u64) as usize % of;
            let (parent, text) = texts[pick(0, texts.len())].clone();
            let mut lines = Vec::from_iter(text.split('\n'));
            let start = pick(1, lines.len());
            let end = (start + pick(2, 3)).min(lines.len());
            lines.splice(
                start..end,
                (0..=pick(3, 2)).map(|it| ["", "a", "x", "y"][pick(4 + it, 4)]),
            );
            if weave.add(lap, &parent, &lines.join("\n")).repeats.is_none() {
                texts.push(([parent, vec![lap]].concat(), lines.join("\n")));
            }
        }
        texts
            .iter()
            .for_each(|(laps, text)| assert_eq!(weave.text(laps), *text));
    }
}
