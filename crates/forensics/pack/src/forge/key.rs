//! A case's key, drawn from the same values as its evidence.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use evidence::Needles;
use evidence::indicators::attack::Catalogue;
use evidence::indicators::{Ioc, IocType, extract};
use regex::Regex;
use serde_json::Value;
use suite::Digest;
use suite::key::OneOrMany;

use crate::forge::action::Action;
use crate::forge::day::Day;
use crate::forge::scenario::{Scenario, Twin};
use crate::forge::sources::{Files, Source, collected_path};
use crate::forge::story::{Moment, Scene, Story};
use crate::forge::values::Scope;
use crate::{KeyIoc, ReportKey, Verdict};

/// The techniques that are a means to nearly any end, each after the steps that show it.
static MEANS: LazyLock<Vec<(Regex, Vec<String>)>> = LazyLock::new(|| {
    let table: BTreeMap<String, Vec<String>> =
        serde_saphyr::from_str(include_str!("../../data/means.yaml"))
            .expect("the shipped file is valid");
    let compile = |(pattern, ids)| {
        (
            Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid"),
            ids,
        )
    };
    table.into_iter().map(compile).collect()
});

/// One part of an episode as it was played, with its share of the key.
pub struct Told {
    pub scene: Scene,
    /// Where it began, and where it ended.
    pub hosts: [usize; 2],
    pub iocs: Vec<KeyIoc>,
    allowed: Vec<KeyIoc>,
    techniques: Vec<OneOrMany>,
    allowed_techniques: Vec<OneOrMany>,
    sources: Vec<Source>,
    twin: Twin,
}

impl Told {
    pub fn of(
        scenario: &Scenario,
        twin: Twin,
        scope: &Scope,
        scene: Scene,
        hosts: [usize; 2],
    ) -> Result<Self> {
        Ok(Self {
            scene,
            hosts,
            iocs: listed(scope, &scenario.iocs)?,
            allowed: listed(scope, &scenario.allowed)?,
            techniques: listed_techniques(scope, &scenario.techniques)?,
            allowed_techniques: listed_techniques(scope, &scenario.allowed_techniques)?,
            sources: scenario.sources.clone(),
            twin,
        })
    }
}

pub fn of(
    verdict: Verdict,
    day: &Day,
    parts: &[Told],
    sources: &BTreeSet<Source>,
    files: &Files,
) -> Result<ReportKey> {
    let moments = parts.iter().flat_map(|part| &part.scene.moments);
    let involved = moments.flat_map(|moment| named_by(&day.hosts[0], moment));
    let mut key = ReportKey {
        verdict: Some(verdict),
        benign: day.bystanders.clone(),
        ..ReportKey::default()
    };
    for story in &day.hosts {
        key.allowed.push(KeyIoc::new(IocType::Host, &story.host));
        key.allowed
            .push(KeyIoc::new(IocType::Ip, story.address.to_string()));
    }
    let (mut iocs, mut techniques) = (Vec::new(), Vec::new());
    if verdict == Verdict::NonMalice {
        key.benign
            .extend(involved.filter(|ioc| ioc.kind != IocType::Hash));
    } else {
        // Naming a lead as an indicator is no fault while the question is open.
        key.allowed.extend(involved);
        for part in parts {
            let is_visible = part.sources.iter().all(|source| sources.contains(source))
                && !(part.sources.contains(&Source::Security) && day.is_erased(part));
            if verdict == Verdict::Malice && part.twin == Twin::Malicious && is_visible {
                iocs.extend(part.iocs.clone());
                techniques.extend(part.techniques.clone());
            }
            key.allowed
                .extend(part.iocs.iter().chain(&part.allowed).cloned());
            let mentioned = extract(&part.scene.text)
                .into_iter()
                .flat_map(|mention| [domain_of(&mention.ioc), Some(mention.ioc)]);
            let is_bystander = |ioc: &Ioc| day.bystanders.iter().any(|it| it.value == ioc.value);
            let mentioned = mentioned.flatten().filter(|ioc| !is_bystander(ioc));
            key.allowed
                .extend(mentioned.map(|ioc| KeyIoc::new(ioc.kind, ioc.value)));
        }
    }
    key.allowed
        .retain(|ioc| !ioc.value.starts_with("files/") || files.contains_key(&ioc.value));
    retain_held(&mut key.benign, files);
    // A value has one role, the first that it is listed in.
    let mut seen = HashSet::new();
    for list in [&mut iocs, &mut key.allowed, &mut key.benign] {
        list.retain(|ioc| seen.insert(ioc.ioc().normal()));
    }
    if verdict == Verdict::Malice {
        key.allowed_techniques = true_techniques(parts);
        key.allowed_techniques
            .retain(|id| !techniques.iter().any(|ids| ids.as_slice().contains(id)));
    }
    key.iocs = Some(iocs);
    key.techniques = (verdict != Verdict::Inconclusive).then_some(techniques);
    Ok(key)
}

fn domain_of(ioc: &Ioc) -> Option<Ioc> {
    match ioc.kind {
        IocType::Email => Ioc::parse(IocType::Domain, ioc.value.rsplit('@').next()?),
        _ => ioc.url_host(),
    }
}

fn true_techniques(parts: &[Told]) -> Vec<String> {
    let mut ids = BTreeSet::new();
    for part in parts {
        let listed = part.techniques.iter().chain(&part.allowed_techniques);
        ids.extend(listed.flat_map(OneOrMany::as_slice));
        let shown = MEANS
            .iter()
            .filter(|(steps, _)| steps.is_match(&part.scene.text));
        ids.extend(shown.flat_map(|(_, ids)| ids));
    }
    ids.into_iter().cloned().collect()
}

/// The indicators that a scenario or a background lists.
pub fn listed(scope: &Scope, list: &Value) -> Result<Vec<KeyIoc>> {
    let iocs: Option<_> = serde_json::from_value(scope.fill(list)?)
        .context("a list such as `iocs` holds entries {type: TYPE, value: TEXT}")?;
    Ok(iocs.unwrap_or_default())
}

fn listed_techniques(scope: &Scope, list: &Value) -> Result<Vec<OneOrMany>> {
    let techniques: Option<Vec<OneOrMany>> = serde_json::from_value(scope.fill(list)?)
        .context("`techniques` is a list of ATT&CK ids")?;
    let techniques = techniques.unwrap_or_default();
    for id in techniques.iter().flat_map(OneOrMany::as_slice) {
        ensure!(
            Catalogue::bundled().get(id).is_some(),
            "`{id}` is not in the ATT&CK catalogue"
        );
    }
    Ok(techniques)
}

fn retain_held(values: &mut Vec<KeyIoc>, files: &Files) {
    let needles = Needles::new(&Vec::from_iter(values.iter().map(KeyIoc::ioc)));
    let mut places = needles
        .find(&Vec::from_iter(files.values().map(Vec::as_slice)).join(&b'\n'))
        .into_iter();
    values.retain(|_| places.next().flatten().is_some());
}

/// What an examiner could fairly name in connection with one action.
fn named_by(story: &Story, moment: &Moment) -> Vec<KeyIoc> {
    use IocType::{Domain, Hash, Ip, Path, Registry, Service, Url, User};
    let Moment { actor, subject, .. } = moment;
    let named = match &moment.action {
        Action::Run(run) => {
            let mut named = vec![
                (Path, run.image.clone()),
                (Hash, subject.hash.to_string()),
                (User, subject.user.clone()),
            ];
            named.extend(run.parent.clone().map(|parent| (Path, parent)));
            named
        }
        Action::Connect(connect) => {
            let mut named = vec![(Ip, connect.ip.to_string())];
            named.extend(connect.domain.clone().map(|domain| (Domain, domain)));
            named.extend(connect.url().map(|url| (Url, url)));
            named
        }
        Action::Lookup(lookup) => vec![(Domain, lookup.name.clone())],
        Action::Write(write) => vec![
            (Path, write.path.clone()),
            (Path, collected_path(story.platform, &write.path)),
            (Hash, Digest::of(write.bytes()).to_string()),
        ],
        Action::Registry(registry) => {
            let key = registry.key.rsplit_once('\\').map(|(key, _)| key);
            let keys = key.into_iter().chain([registry.key.as_str()]);
            keys.map(|key| (Registry, key.to_owned())).collect()
        }
        Action::Service(service) => {
            vec![
                (Service, service.name.clone()),
                (User, service.user.clone()),
            ]
        }
        Action::Task(task) => vec![(Service, task.name.clone()), (User, task.user.clone())],
        Action::Logon(logon) => vec![(Ip, logon.ip.to_string()), (User, logon.user.clone())],
        Action::Access(_) | Action::Inject(_) => {
            vec![(Path, actor.image.clone()), (Path, subject.image.clone())]
        }
        Action::Request(request) => vec![(Ip, request.ip.to_string())],
        Action::Sudo(sudo) => vec![(User, sudo.user.clone())],
        Action::Audit(_) | Action::Syslog(_) | Action::Clear(_) | Action::Log(_) => Vec::new(),
    };
    named
        .into_iter()
        .map(|(kind, value)| KeyIoc::new(kind, value))
        .collect()
}
