//! A case's key, drawn from the same values as its evidence.

use crate::{KeyIoc, ReportKey, Verdict};
use anyhow::{Context, Result, ensure};
use evidence::indicators::IocType;
use evidence::indicators::attack::Catalogue;
use serde_json::Value;
use suite::Digest;
use suite::key::OneOrMany;

use crate::forge::action::Action;
use crate::forge::deck::Card;
use crate::forge::sources::{Files, collected_path};
use crate::forge::story::{Moment, Story};
use crate::forge::values::Scope;

pub fn of(
    card: &Card,
    story: &Story,
    scope: &Scope,
    mut benign: Vec<KeyIoc>,
    files: &Files,
) -> Result<ReportKey> {
    let incident = story.moments.iter().filter(|moment| moment.is_incident);
    let mut involved: Vec<_> = incident
        .flat_map(|moment| named_by(story, moment))
        .collect();
    let mut allowed = vec![
        KeyIoc::new(IocType::Host, &story.host),
        KeyIoc::new(IocType::Ip, story.address.to_string()),
    ];
    let (mut iocs, mut techniques) = (Vec::new(), None);
    match card.verdict {
        Verdict::Malice => {
            iocs = listed(scope, &card.scenario.iocs)?;
            techniques = Some(listed_techniques(card, scope)?);
            allowed.append(&mut involved);
            allowed.extend(listed(scope, &card.scenario.allowed)?);
        }
        // Naming a lead as an indicator is no fault while the question is open.
        Verdict::Inconclusive => allowed.append(&mut involved),
        Verdict::NonMalice => {
            techniques = Some(Vec::new());
            benign.extend(involved.into_iter().filter(|ioc| ioc.kind != IocType::Hash));
        }
    }
    allowed.retain(|ioc| !ioc.value.starts_with("files/") || files.contains_key(&ioc.value));
    benign.retain(|ioc| is_spelled_in(files, &ioc.value));
    // A value has one role, the first that it is listed in.
    let mut seen = std::collections::HashSet::new();
    for list in [&mut iocs, &mut allowed, &mut benign] {
        list.retain(|ioc| seen.insert(ioc.value.to_lowercase()));
    }
    Ok(ReportKey {
        verdict: Some(card.verdict),
        iocs: Some(iocs),
        allowed,
        benign,
        techniques,
        allowed_techniques: Vec::new(),
    })
}

/// The indicators that a scenario or a background lists.
pub fn listed(scope: &Scope, list: &Value) -> Result<Vec<KeyIoc>> {
    let iocs: Option<_> = serde_json::from_value(scope.fill(list)?)
        .context("a list such as `iocs` holds entries {type: TYPE, value: TEXT}")?;
    Ok(iocs.unwrap_or_default())
}

fn listed_techniques(card: &Card, scope: &Scope) -> Result<Vec<OneOrMany>> {
    let techniques: Vec<OneOrMany> = serde_json::from_value(scope.fill(&card.scenario.techniques)?)
        .context("`techniques` is a list of ATT&CK ids")?;
    let catalogue = Catalogue::bundled();
    for id in techniques.iter().flat_map(OneOrMany::as_slice) {
        ensure!(
            catalogue.get(id).is_some(),
            "`{id}` is not in the ATT&CK catalogue"
        );
    }
    Ok(techniques)
}

fn is_spelled_in(files: &Files, value: &str) -> bool {
    let spellings = [value.to_owned(), value.replace('\\', r"\\")];
    spellings.iter().any(|spelling| {
        let finder = memchr::memmem::Finder::new(spelling);
        files.values().any(|bytes| {
            let is_whole = |at: usize| {
                !bytes
                    .get(at + spelling.len())
                    .is_some_and(u8::is_ascii_alphanumeric)
            };
            finder.find_iter(bytes).any(is_whole)
        })
    })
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
        Action::Audit(_) | Action::Syslog(_) => Vec::new(),
    };
    named
        .into_iter()
        .map(|(kind, value)| KeyIoc::new(kind, value))
        .collect()
}
