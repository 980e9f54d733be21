//! Normal forms, and how well one value stands for another.

use crate::indicators::shape::split_url;
use crate::indicators::{Ioc, IocType, file_name, refang};

/// How a reported value relates to an expected one, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// True but less specific: a path's bare file name, a URL's host, a registry value's key.
    Broader,
    /// More specific: a full path for a bare file name, a URL for its host.
    Narrower,
    /// The same thing, with a qualifier that only one side gives: a drive, a hive, a domain.
    Qualified,
    Equal,
}

/// Variables, and the end of the folder that they stand for. A leading slash roots it.
const FOLDERS: [(&str, &str); 16] = [
    ("%systemroot%", "/windows"),
    ("/systemroot", "/windows"),
    ("%windir%", "/windows"),
    ("%systemdrive%", ""),
    ("%programdata%", "/programdata"),
    ("%allusersprofile%", "/programdata"),
    ("%programfiles%", "/program files"),
    ("%programfiles(x86)%", "/program files (x86)"),
    ("%public%", "/users/public"),
    ("%appdata%", "appdata/roaming"),
    ("%localappdata%", "appdata/local"),
    ("%temp%", "temp"),
    ("%tmp%", "temp"),
    ("%userprofile%", "."),
    ("$home", "."),
    ("~", "."),
];

const HIVES: [(&str, &str); 8] = [
    ("ntuser.dat", "hkcu"),
    ("hkey_local_machine", "hklm"),
    ("registry/machine", "hklm"),
    ("hkey_current_user", "hkcu"),
    ("hkey_users", "hku"),
    ("registry/user", "hku"),
    ("hkey_classes_root", "hkcr"),
    ("hkey_current_config", "hkcc"),
];

/// A value in two parts: a qualifier that a writer may leave out, and the name proper.
#[derive(PartialEq)]
struct Parts {
    qualifier: Option<String>,
    name: String,
}

impl Ioc {
    /// One spelling for all the ways in which this value is written.
    pub fn normal(&self) -> Self {
        let parsed = Self::parse(self.kind, &self.value);
        let value = parsed.map_or_else(|| refang(self.value.trim()), |ioc| ioc.value);
        let value = value.to_lowercase();
        let value = match self.kind {
            IocType::Sid => value.to_uppercase(),
            IocType::Domain | IocType::Email => with_host(&value, ascii_name),
            IocType::Url => with_host(&normal_url(&value), ascii_name),
            IocType::Path => normal_path(&value),
            IocType::Registry => normal_registry(&value),
            IocType::User => slashed(&value).trim_start_matches("./").replace('/', "\\"),
            _ => value,
        };
        Self::new(self.kind, value)
    }

    /// This hash as the start of a longer one, for which it then stands.
    pub fn as_hash_prefix(&self) -> Self {
        Self::new(self.kind, format!("{}…", self.value))
    }

    /// The digits of a value that [`Self::as_hash_prefix`] made.
    pub(crate) fn hash_prefix(&self) -> Option<&str> {
        self.value
            .strip_suffix('…')
            .filter(|_| self.kind == IocType::Hash)
    }

    /// Whether the two are one thing, however each is spelled.
    pub fn same(&self, other: &Self) -> bool {
        self.normal().fit(&other.normal()) >= Some(Fit::Qualified)
    }

    /// How this value stands for `expected`, if at all. Both must be in normal form.
    pub fn fit(&self, expected: &Self) -> Option<Fit> {
        use IocType::{Domain, Email, Host, Ip, Path, Registry, Url, User};
        let host_fits = |url: &Self, host: &Self| url.url_host().is_some_and(|own| own.same(host));
        match (self.kind, expected.kind) {
            (Url, Ip | Domain | Host) => return host_fits(self, expected).then_some(Fit::Narrower),
            (Ip | Domain, Url) => return host_fits(expected, self).then_some(Fit::Broader),
            (Domain, Host) | (Host, Domain) | (Email, User) | (User, Email) => {}
            (one, other) if one == other => {}
            _ => return None,
        }
        if self.value == expected.value {
            return Some(Fit::Equal);
        }
        if let Some(digits) = self.hash_prefix() {
            return expected.value.starts_with(digits).then_some(Fit::Qualified);
        }
        // `bad.example` is not the host `bad`, unless one side calls it a host.
        let kind = match (self.kind, expected.kind) {
            (_, Domain | Email) => return None,
            (_, kind) => kind,
        };
        let (own, other) = (
            Parts::of(kind, &self.value),
            Parts::of(kind, &expected.value),
        );
        if !own.agrees_with(&other) {
            return None;
        }
        let ends_with = |long: &str, short: &str| {
            let front = long.strip_suffix(short);
            !short.starts_with('/') && front.is_some_and(|front| front.ends_with('/'))
        };
        let is_child =
            |long: &str, short: &str| long.rsplit_once('/').is_some_and(|(key, _)| key == short);
        match kind {
            _ if own.name == other.name => Some(Fit::Qualified),
            Path if ends_with(&own.name, &other.name) => Some(Fit::Narrower),
            Path if ends_with(&other.name, &own.name) && own.name.contains('/') => {
                Some(Fit::Qualified)
            }
            Path if file_name(&other.name) == own.name => Some(Fit::Broader),
            Registry if is_child(&own.name, &other.name) => Some(Fit::Narrower),
            Registry if is_child(&other.name, &own.name) => Some(Fit::Broader),
            _ => None,
        }
    }

    /// The value without a qualifier that evidence often keeps in a field of its own, or spells
    /// otherwise: an account's domain, a URL's scheme, a path's variable or mount point.
    pub fn unqualified(&self) -> Option<Self> {
        let normal = self.normal();
        let name = Parts::of(self.kind, &normal.value).name;
        let differs = match self.kind {
            IocType::User | IocType::Registry => name != normal.value,
            IocType::Path => !slashed(&self.value.to_lowercase()).ends_with(&name),
            _ => false,
        };
        differs.then(|| Self::new(self.kind, name.replace('/', "\\")))
    }
}

impl Parts {
    fn of(kind: IocType, value: &str) -> Self {
        let flip = |(name, qualifier)| (qualifier, name);
        let split = match kind {
            IocType::Path if value.get(1..3) == Some(":/") => value.split_once(':'),
            IocType::Url => value.split_once("://"),
            IocType::Host => value.split_once('.').map(flip),
            IocType::User => value.split_once('\\').or(value.split_once('@').map(flip)),
            IocType::Registry => split_hive(value),
            _ => None,
        };
        let qualifier = split.map(|(qualifier, _)| match kind {
            // CORP and corp.example are one Windows domain.
            IocType::User => qualifier.split('.').next().unwrap_or(qualifier),
            _ => qualifier,
        });
        Self {
            qualifier: qualifier.map(str::to_owned),
            name: split.map_or(value, |(_, name)| name).to_owned(),
        }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        match (self.qualifier.as_deref(), other.qualifier.as_deref()) {
            (Some("hkcu"), Some(hive)) | (Some(hive), Some("hkcu")) => {
                hive == "hkcu" || hive.starts_with("hku/")
            }
            (Some(one), Some(other)) => one == other,
            _ => true,
        }
    }
}

fn split_hive(key: &str) -> Option<(&str, &str)> {
    let (hive, rest) = key.split_once('/')?;
    match hive {
        "hku" => rest
            .split_once('/')
            .map(|(user, rest)| (&key[..4 + user.len()], rest)),
        "hklm" | "hkcu" | "hkcr" | "hkcc" => Some((hive, rest)),
        _ => None,
    }
}

/// With single forward slashes, and none at the end.
fn slashed(path: &str) -> String {
    let parts: Vec<_> = path
        .split(['\\', '/'])
        .filter(|part| !part.is_empty())
        .collect();
    let root = if path.starts_with(['\\', '/']) {
        "/"
    } else {
        ""
    };
    format!("{root}{}", parts.join("/"))
}

fn normal_path(path: &str) -> String {
    let path = slashed(path);
    let path = match path
        .strip_prefix("$env:")
        .and_then(|rest| rest.split_once('/'))
    {
        Some((variable, rest)) => format!("%{variable}%/{rest}"),
        None => path,
    };
    let path = ["/??/", "/?/", "/./", "./"]
        .iter()
        .find_map(|prefix| path.strip_prefix(prefix))
        .unwrap_or(&path);
    let volume = ["/device/harddiskvolume", "/volume{", "/mnt/"]
        .iter()
        .find_map(|prefix| path.strip_prefix(prefix))
        .and_then(|rest| Some(&rest[rest.find('/')?..]));
    // Under /mnt, only a Windows tree is surely a mounted image and not the suspect's own /mnt.
    let is_windows = |rest: &&str| {
        let mut roots = ["/windows/", "/users/", "/program"].iter();
        !path.starts_with("/mnt/") || roots.any(|root| rest.starts_with(root))
    };
    let expanded = FOLDERS.iter().find_map(|(variable, folder)| {
        let rest = path
            .strip_prefix(variable)
            .filter(|rest| rest.starts_with('/'))?;
        Some(
            format!("{folder}{rest}")
                .trim_start_matches("./")
                .to_owned(),
        )
    });
    expanded.unwrap_or_else(|| volume.filter(is_windows).unwrap_or(path).to_owned())
}

fn normal_registry(key: &str) -> String {
    let key = slashed(key).replacen(":/", "/", 1);
    let key = key.trim_start_matches('/').trim_start_matches("computer/");
    let short = HIVES
        .iter()
        .find_map(|(long, short)| Some(format!("{short}{}", key.strip_prefix(long)?)));
    let is_control_set = |part: &str| {
        let number = part.strip_prefix("controlset");
        number.is_some_and(|number| number.parse::<u16>().is_ok())
    };
    let parts = short.as_deref().unwrap_or(key).split('/');
    let parts = parts.map(|part| {
        if is_control_set(part) {
            "currentcontrolset"
        } else {
            part
        }
    });
    parts.collect::<Vec<_>>().join("/")
}

fn normal_url(url: &str) -> String {
    let (scheme, authority, path) = split_url(url);
    let usual_port = match scheme {
        Some("https") => ":443",
        _ => ":80",
    };
    let authority = authority.strip_suffix(usual_port).unwrap_or(authority);
    let path = path.split('#').next().unwrap_or(path).trim_end_matches('/');
    let scheme = scheme.map(|scheme| format!("{scheme}://"));
    format!("{}{authority}{path}", scheme.unwrap_or_default())
}

/// A domain, a mail address or a URL, with its host's name respelled.
pub(crate) fn with_host(value: &str, respell: fn(&str) -> String) -> String {
    let authority = split_url(value).1;
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host = host.split(':').next().unwrap_or(host);
    value.replacen(host, &respell(host), 1)
}

/// An international name in punycode.
fn ascii_name(name: &str) -> String {
    let encoded = (!name.is_ascii()).then(|| idna::domain_to_ascii(name).ok());
    encoded.flatten().unwrap_or_else(|| name.to_owned())
}
