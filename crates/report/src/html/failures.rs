//! The kinds of failure on train cases, ordered by what remains of them.

use std::collections::BTreeMap;

use suite::text::clip;
use suite::{Failure, Split};

use crate::story::Story;
use crate::words;

/// One kind of failure. Each pair is of the start and of the end.
#[derive(Default)]
pub struct Kind {
    pub name: String,
    /// The points that it costs the mean score.
    pub lost: [f64; 2],
    pub cases: [usize; 2],
    /// In percent of the longest bar.
    pub widths: [f64; 2],
    /// The commonest form of it that remains.
    pub example: Vec<(&'static str, String)>,
}

pub struct Failures {
    pub kinds: Vec<Kind>,
    /// How many cases were run at the start, and by the end.
    pub cases: [usize; 2],
}

impl Failures {
    pub fn of(story: &Story) -> Self {
        let (mut kinds, mut cases) = (BTreeMap::<String, Kind>::new(), [0; 2]);
        for (side, arm) in [0, story.best].into_iter().enumerate() {
            let (mut observations, mut forms) =
                (Vec::new(), BTreeMap::<_, BTreeMap<_, usize>>::new());
            for listed in story.standing(arm) {
                let (Some(stored), Split::Train) = (&listed.stored, listed.case.split) else {
                    continue;
                };
                let mut failures = Vec::new();
                for failure in &stored.failures {
                    let (name, form) = (
                        words::failure(failure),
                        (&failure.expected, &failure.reported),
                    );
                    if !words::is_verdict(&failure.kind) {
                        *forms
                            .entry(name.clone())
                            .or_default()
                            .entry(form)
                            .or_default() += 1;
                    }
                    failures.push(Failure {
                        kind: name,
                        lost: failure.lost,
                        ..Failure::default()
                    });
                }
                observations.push(blamer::Observation {
                    case: listed.case.id.clone(),
                    failures,
                    ..Default::default()
                });
            }
            cases[side] =
                std::collections::HashSet::<_>::from_iter(observations.iter().map(|it| &it.case))
                    .len();
            for found in blamer::clusters(&observations) {
                let kind = kinds.entry(found.key.kind.clone()).or_default();
                (kind.lost[side], kind.cases[side]) = (found.lost * 100.0, found.cases.len());
                let forms = forms.remove(&found.key.kind).into_iter().flatten();
                if let Some(((expected, given), _)) = forms.rev().max_by_key(|(_, count)| *count) {
                    let brief =
                        |text: &String| clip(&rewriter::leaks::redact(&clip(text, 1000)), 120);
                    let sides = [("gave", given), ("expected", expected)].into_iter();
                    kind.example = sides
                        .filter_map(|(word, text)| Some((word, brief(text.as_ref()?))))
                        .collect();
                }
                kind.name = found.key.kind;
            }
        }
        let mut kinds = Vec::from_iter(kinds.into_values());
        kinds.sort_by(|a, b| {
            b.lost[1]
                .total_cmp(&a.lost[1])
                .then(b.lost[0].total_cmp(&a.lost[0]))
        });
        let longest = kinds.iter().flat_map(|it| it.lost).fold(1e-9, f64::max);
        for kind in &mut kinds {
            kind.widths = kind.lost.map(|lost| lost / longest * 100.0);
        }
        Self { kinds, cases }
    }
}
