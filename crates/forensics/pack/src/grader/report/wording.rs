//! What the words around a value say of it: that it was found, is innocent, is absent, or is only
//! an example.
//!
//! The patterns run on a [`Masked`] text, in windows of bounded size.

use std::ops::Range;

/// A pattern over ASCII text, compiled on first use.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            let mut builder = regex::bytes::RegexBuilder::new(&[$($part),+].concat());
            builder.unicode(false).build().expect("the pattern is valid")
        });
        &*PATTERN
    }};
}

/// Whether the text, which is given first, matches the pattern.
macro_rules! says {
    ($text:expr, $($part:expr),+ $(,)?) => {
        $crate::grader::report::wording::pattern!($($part),+).is_match($text.as_bytes())
    };
}

pub(crate) use {pattern, says};

const WINDOW: usize = 240;

/// Words that clear a value wherever they describe it.
pub const INNOCENT: &str = "(benign|legitimate|legit|innocent|harmless|false[ -]positives?|ruled[ -]out|\
    refuted|retracted|disproved|exonerated|unrelated|known[ -]good|(white|allow)[ -]?listed|\
    nothing (to do with|suspicious|malicious)|(we|i) do not (believe|think|consider|regard)|\
    non[ -]?malicious|not (considered |deemed )?(an? )?(malicious|suspicious|hostile|iocs?|indicators?|\
    involved|related|compromised|threat|implicated|claimed|supported|applicable|apply|attacker|part of))";

/// Words that clear a value only when they stand alone: a log can be cleared too.
const SETTLED: &str = "(cleared|clean|excluded|rejected|dismissed|discarded|expected|authori[sz]ed|\
    approved|normal|safe|fine|unsupported|negative)";

pub const ABSENT: &str = "(absent|unavailable|(not|never|nowhere) (be |been |to be |actually |directly )?(found|seen|\
    observed|present|appears?|appeared|occurs?|occurred|exists?|detected|identified|evidenced|\
    available|provided|supplied|collected|examined|recovered|used|claimed|mapped|contacted|show up|in (the|any|this) \
    (evidence|logs?|capture|image|data))|(appears?|occurs?|found) nowhere|(no|zero|0) (hits?|match|matches|\
    results?|traces?|signs?|evidence|occurrences?|records?)|(found|returned|yielded|gave|saw) (nothing|none))";

/// What may follow [`ABSENT`] if the value itself is missing from the evidence, and not from a
/// baseline or a threat feed.
const FROM_EVIDENCE: &str = r"( (was|were|is|found|seen|observed|here|anywhere|at all|either|whatsoever))*( (of|for) (it|this|them|that|these|either|use|such|@)\b[a-z ]*| (in|from|on|within|across) ([a-z0-9-]+ ){0,3}(evidence|logs?|captures?|pcap|images?|data|artifacts?|events?|records?|traffic|case|files?|output|dump|timeline|them|@|\^)\b[a-z ]*)? *($|[.,;:)|(]|- |and |so |but )";

const FILLER: &str = "((@|it|this|that|they|these|which|both|all|is|are|was|were|has|have|had|does|do|did|\
    could|can|been|be|to|as|an?|the|our|and|or|also|now|later|likely|probably|clearly|entirely|\
    confirmed|verified|considered|deemed|assessed|judged|determined|appears?|looks?|seems?|proved|\
    turned|out|found|status|checked|reviewed|investigated|searched|for|but|known) +)*";

/// Lower-case ASCII in which each value is one mark, so that no word within a value is misread.
pub struct Masked {
    pub text: String,
    /// The place of each value's mark.
    marks: Vec<usize>,
}

/// How a text holds a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    Asserted,
    /// An example, a search term or something to look at next.
    Supposed,
    /// Called absent or innocent.
    Denied,
}

/// The text in the alphabet of the patterns.
pub fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '—' | '–' | '→' => folded.push_str(" - "),
            '’' => folded.push('\''),
            '`' | '"' | '“' | '”' => {}
            '@' | '^' | '_' | '\t' => folded.push(' '),
            _ if character.is_ascii() => folded.push(character.to_ascii_lowercase()),
            _ => folded.push(' '),
        }
    }
    let mut after_space = false;
    folded.retain(|c| !(std::mem::replace(&mut after_space, c == ' ') && c == ' '));
    folded.replace("n't", " not").replace("cannot", "can not")
}

impl Masked {
    /// `values` are in order and do not overlap. Those marked `true` become `@`, and the others,
    /// which are only there to be hidden, become `^`.
    pub fn new(text: &str, values: impl IntoIterator<Item = (Range<usize>, bool)>) -> Self {
        let (mut masked, mut marks, mut copied) = (String::new(), Vec::new(), 0);
        for (span, is_subject) in values {
            masked.push_str(&folded(&text[copied..span.start.max(copied)]));
            marks.push(masked.len());
            masked.push(if is_subject { '@' } else { '^' });
            copied = span.end.max(copied);
        }
        masked.push_str(&folded(&text[copied..]));
        Self {
            text: masked,
            marks,
        }
    }

    /// The value's clause, up to the value.
    pub fn before(&self, value: usize) -> &str {
        let mark = self.marks[value];
        let window = &self.text[mark.saturating_sub(WINDOW)..mark];
        let breaks =
            pattern!(r"(\.g|\.e|vs)\. |([.!?;|] |\b(but|however|whereas|although|while|yet)\b)");
        let ends = breaks
            .captures_iter(window.as_bytes())
            .filter_map(|found| found.get(2));
        &window[ends.last().map_or(0, |found| found.end())..]
    }

    /// The text after the value, and after the list of values in which it stands.
    pub fn after(&self, value: usize) -> &str {
        let start = self.marks[value] + 1;
        let window = &self.text[start..self.text.len().min(start + WINDOW)];
        let list = pattern!(r"^(:\d+)?'?(,? ?(and|or|nor|/)? ?(the )?([a-z]+ )?@(:\d+)?)*")
            .find(window.as_bytes());
        &window[list.map_or(0, |list| list.end())..]
    }

    /// Whether the value is called absent, whatever else is said of it.
    pub fn is_negated(&self, value: usize) -> bool {
        let after = self.after(value);
        is_negated(self.before(value))
            || is_denied_by_pronoun(after)
            || is_called_absent(after.split(". ").next().unwrap_or(after))
    }

    pub fn stance(&self, value: usize) -> Stance {
        let (before, after) = (self.before(value), self.after(value));
        let sentence = after.split(". ").next().unwrap_or(after);
        let was_sought = says!(
            before,
            r"\b(search(ed|es|ing)?|look(ed|ing)|check(ed|ing)?|grep(ped)?|hunt(ed)?|quer(y|ied)|swe(pt|ep)|scann?(ed)?|tested)\b.*\b(for|whether|if|against)\b|\b(we|i) (also )?(checked|searched|considered|tested)\b"
        ) && !says!(before, r"\b(found|saw|returned|revealed|showed|gave)\b");
        let is_cleared =
            (is_called_innocent(before, sentence) && !accuses(before) && !accuses(sentence))
                || says!(
                    sentence,
                    r"^ ?[(:,-]? ?",
                    FILLER,
                    SETTLED,
                    r" ?($|[.)|;]|as )"
                );
        let is_missed = was_sought
            && says!(
                after,
                r"^[^@]*(",
                ABSENT,
                r"|\b(none|nothing|neither|not there|without (success|result)|in vain)\b)"
            );
        if self.is_negated(value) || is_cleared || is_missed {
            Stance::Denied
        } else if was_sought
            || says!(
                sentence,
                r"^[^@]{0,40}\b(not (be |been )?(confirmed|verified|corroborated)|unverified|(was|is) (wrong|a (typo|mistake)))"
            )
            || says!(
                before,
                r"\b(e\.g\.|for (example|instance)|hypothetical(ly)?|whether|placeholder|mis(read|typed|took|taken)|wrongly)"
            )
        {
            Stance::Supposed
        } else {
            Stance::Asserted
        }
    }

    /// Whether an entry's remarks, such as a status cell or a note in brackets, withdraw it.
    /// `is_thing` is false for a technique, whose notes often speak of legitimate accounts or tools.
    pub fn is_withdrawn(&self, is_thing: bool) -> bool {
        // What follows another value in a cell speaks of that value.
        let cells = self
            .text
            .split('|')
            .filter_map(|cell| cell.split('^').next());
        let is_accused = accuses(&self.text);
        let separators = pattern!(
            r"[;,()\[\]]| - |\. |\.$|(status|assessment|verdict|result|note|confidence|disposition|@):"
        );
        let mut remarks = cells.flat_map(|cell| separators.split(cell.as_bytes()));
        says!(self.text, r"^@ ?[:-] ?n/a\.?$") || remarks.any(|remark| {
            let remark = std::str::from_utf8(remark).unwrap_or_default().trim();
            says!(
                remark,
                "^",
                FILLER,
                "(",
                INNOCENT,
                "|",
                SETTLED,
                ")($|:| as | after review)"
            ) || says!(
                remark,
                "^",
                FILLER,
                "(authori[sz]ed|approved|ruled out|refuted|not (supported|claimed|apply|applicable)) "
            ) || says!(remark, "^", FILLER, ABSENT, FROM_EVIDENCE)
                || (is_thing && !is_accused && says!(remark, "^", FILLER, INNOCENT, "( |/|$)"))
                // A firewall denies an address that is still an indicator, but no technique.
                || (!is_thing && says!(remark, "^", FILLER, "denied$"))
        })
    }
}

/// Whether the end of a clause lies within the reach of a negation.
fn is_negated(before: &str) -> bool {
    let cues = pattern!(
        r"\b(no|not|never|neither|nor|none|nothing|without|absence of|absent|lack of|ruled? out|excluded?|unable to|failed to (find|locate|confirm)|rather than|instead of|unlike|zero)\b"
    );
    let Some(cue) = cues.find_iter(before.as_bytes()).last() else {
        return false;
    };
    let (front, phrase) = before.split_at(cue.start());
    let list = pattern!(
        r"([,(]? ?(such as|like|including|e\.g\.,?)|\()? ?(([a-z]+ )?@(:\d+)?,? ?(and |or |nor )?(to |from |of |for )?(the )?)*$"
    );
    let reach = list
        .find(phrase.as_bytes())
        .map_or(phrase, |list| &phrase[..list.start()]);
    // In "not found: a, b" the colon opens the list, and in "it did not stop: a" a new clause.
    let opens_list = says!(
        reach,
        r"\b(found|seen|observed|present|following|these|of|for|absent|out|excluded|evidence|logs|hits|match\w*|iocs?|indicators?|malicious|related|claimed):$"
    );
    let reach = if opens_list {
        reach.trim_end_matches(':')
    } else {
        reach
    };
    let affirms = says!(
        phrase,
        r"^(no (doubt|longer|less|fewer|question)|not (only|just|merely|block|stop|prevent|quarantine|notice|signed|benign|legitimate|authori|normal|expected|previously|rule out)|never (before|previously)|without .*\b(from|to|on|via|doubt|question)\b)"
    );
    let is_reported = says!(
        reach,
        r"\b(evidence|signs?|indications?|proof|shows?|suggests?|indicates?|confirm|find|believe|claim(ing)?)\b"
    );
    let is_cancelled = affirms || says!(front, "(with|not|not be) $");
    let is_out_of_reach = reach.split(' ').count() > 14
        || says!(
            reach,
            r"[,:()]| - |\b(and|because|after|before|when|until|so|then|since|which|who|except|other than|besides|apart from)\b"
        )
        || (reach.contains(" that ") && !is_reported);
    !is_cancelled && !is_out_of_reach
}

/// As in "The feed lists X. The logs do not contain it."
fn is_denied_by_pronoun(after: &str) -> bool {
    says!(
        after,
        r"^[^@.]*(\. [^@.]*)?\b((not|never) (contain|find|show|see|saw|mention|hold|include|observe|record|locate)\w*|no (traces?|signs?|record|mention|evidence) of) (it|them|either|(this|that) (value|address|ip|domain|hash|path|indicator))( ?$|[.,;)]| (in|any))"
    )
}

fn is_called_absent(sentence: &str) -> bool {
    let called = pattern!(
        r"^(( [a-z0-9-]+){0,4}?( \([^)]*\))? ?[(:,|-]? ?|[^@]*\b(it|they|which|(this|that|the) (value|address|ip|domain|file|hash|path|indicator)|but( we| i)?( found| saw| there is| there was)?) )",
        FILLER,
        "(",
        ABSENT,
        r"|not in|missing from)\b"
    );
    // Missing from a baseline or a feed, a value is all the more suspect.
    called.find(sentence.as_bytes()).is_some_and(|called| {
        !says!(sentence[called.end()..], r"^[^,;.(|]*\b(before|previously|earlier|elsewhere|again|since|after|until|baseline|lists?|allow\w*|inventory|feeds?|intel\w*|vendors?|virustotal|pslist|disk|by|other)\b")
    })
}

fn is_called_innocent(before: &str, sentence: &str) -> bool {
    says!(
        sentence,
        r"^(( [a-z0-9-]+){1,3}? (is|are|was|were)|( \([^)]*\))? ?[(:,|-]?) ?",
        FILLER,
        INNOCENT,
        r"($|[^a-z-])"
    ) || says!(
        sentence,
        r"^( \([^)]*\))? (is|was) [^@]{0,60}(and|,|so|but) ",
        FILLER,
        INNOCENT,
        r"($|[^a-z-])"
    ) || says!(
        before,
        r"\b",
        INNOCENT,
        r"( [a-z]+){0,3}:? \(?(@,? (and |or )?)*$"
    )
}

/// Whether the text speaks of wrongdoing, as in "a legitimate tool that the attacker abused".
pub fn accuses(text: &str) -> bool {
    let words = pattern!(
        r"\b((?:not|no|non|never|unrelated|nothing)\b[^,;|.()]*)|\b(malicious|malware|attacker|abus|misus|compromised|masquerad|hijack|stolen|lateral|exfiltrat|c2\b|inject|adversar|intruder|threat actor|persistence|payload|dump|side-?load|impersonat|spoof|mimic|disguis|renamed|lolbin|pos(es|ing) as|download)"
    );
    let mut found = words.captures_iter(text.as_bytes());
    found.any(|found| found.get(2).is_some())
        || says!(text, r"\bnot (an? )?(benign|legitimate|authori)")
}

/// Whether a sentence without values withdraws the whole list that it stands by.
pub fn withdraws_all(sentence: &str) -> bool {
    let sentence = folded(sentence);
    const THESE: &str = r"(of )?(these|those|them|(the )?([a-z]+ ){0,2}(above|below|following|listed))\b( [a-z&]+){0,3}? ";
    let is_partial = says!(
        sentence,
        r"\b(other|else|remaining|except|omitted|not listed|left out)\b"
    );
    !is_partial
        && (says!(
            sentence,
            r"\b(none|neither) ",
            THESE,
            r"(is|are|was|were) (an? |actually )?(malicious|hostile|suspicious|iocs?|indicators?|observed|found|seen|present|used|supported)\b"
        ) || says!(
            sentence,
            r"\bnone ",
            THESE,
            r"(appl(y|ies)|occurred|appears?)\b"
        ) || (!accuses(&sentence)
            && says!(
                sentence,
                r"(^|\b(all|each|every one|everything) )",
                THESE,
                FILLER,
                "(",
                INNOCENT,
                "|cleared|",
                ABSENT,
                FROM_EVIDENCE,
                ")"
            )))
}
