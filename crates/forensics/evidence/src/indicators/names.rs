//! What tells a file's name from a domain's, and either from a word with a dot in it.

const PROGRAMS: &str = "exe dll sys scr ps1 psm1 bat cmd vbs vbe js jse wsf hta msi jar lnk cpl ocx \
    sh py pl elf so ko php jsp asp aspx war sct xsl docm xlsm xll pif";

const OTHER_FILES: &str = "7z bak bin cab cap cfg conf config csv dat db dd dit dmp doc docx e01 eml \
    etl evt evtx gif gz htm html hve img inf ini iso jpeg jpg json jsonl kirbi log md mem mov mp3 mp4 \
    msg ost pcap pcapng pdf pem pf plaso plist png ppt pptx pst rar raw reg rtf service sql sqlite tar \
    tgz tmp tsv txt vhd vhdx vmdk vmem xls xlsx xml yaml yar yml zip";

/// The endings that are seen in incidents. The full list also holds `name`, `run`, `shell` and
/// hundreds of other words, which would turn `process.name` into a domain.
const ENDINGS: &str = "com net org edu gov mil biz info xyz top site online club shop store tech app \
    dev cloud live pro icu vip work click link buzz fun space website cyou monster rest sbs cfd bond \
    lol mobi asia onion example test invalid local localdomain lan corp internal ae ai ar at au be bg \
    br by bz ca cc cf ch cl cn co cx cy cz de dk ee es eu fi fr ga gg gq gr hk hu ie il in io ir it jp \
    ke kp kr kz la li lt lu lv ly me ml mx my ng nl no nu nz pe ph pk pt pw ro rs ru se sg sk st su th \
    tk to tr tv tw ua uk us uz vn ws za";

/// Names from programming that happen to end like a domain.
const NOT_DOMAINS: &str = "asp.net vb.net ado.net system.net microsoft.net system.io windows.info \
    command.com event.code logger.info log.info";

fn listed(list: &str, word: &str) -> bool {
    let mut entries = list.split_ascii_whitespace();
    entries.any(|entry| entry.eq_ignore_ascii_case(word))
}

fn extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    (!stem.is_empty()).then_some(extension)
}

/// The last part of a path, with either kind of separator.
pub fn file_name(path: &str) -> &str {
    let path = path.trim_end_matches(['\\', '/']);
    path.rsplit(['\\', '/']).next().unwrap_or(path)
}

/// Whether a name ends like that of a program or a script.
pub fn is_program(name: &str) -> bool {
    extension(name).is_some_and(|extension| listed(PROGRAMS, extension))
}

pub(crate) fn is_file(name: &str) -> bool {
    is_program(name) || extension(name).is_some_and(|extension| listed(OTHER_FILES, extension))
}

/// Whether a dotted word in prose is a domain.
pub(crate) fn is_likely_domain(name: &str) -> bool {
    let Some(ending) = extension(name) else {
        return false;
    };
    // `Sentence.It` lacks a space, and `Some.Net` is a namespace.
    let has_one_case = !ending.contains(|c: char| c.is_ascii_uppercase())
        || !name.contains(|c: char| c.is_ascii_lowercase())
        || !ending.contains(|c: char| c.is_ascii_lowercase());
    listed(ENDINGS, ending) && has_one_case && !listed(NOT_DOMAINS, name)
}
