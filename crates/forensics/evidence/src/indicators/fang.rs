//! Defanged spellings, such as `hxxps://a[.]example`.

use crate::indicators::{Ioc, IocType};
use suite::refang::refang;

/// A spelling that nobody can click.
pub fn defang(ioc: &Ioc) -> String {
    let value = refang(&ioc.value);
    match ioc.kind {
        IocType::Ip | IocType::Domain | IocType::Email => value.replace('.', "[.]"),
        IocType::Url => match value.strip_prefix("http") {
            Some(rest) => format!("hxxp{}", rest.replace('.', "[.]")),
            None => value.replace('.', "[.]"),
        },
        _ => value,
    }
}
