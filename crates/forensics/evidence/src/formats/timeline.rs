//! Timelines: plaso's CSV (`l2tcsv` and `dynamic`) and The Sleuth Kit's bodyfile.

use std::cell::OnceCell;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use regex::Regex;

use super::flatten::parse_time;
use super::plain::with_path;
use crate::{Event, EvidenceFile, Records, lines};

/// plaso writes 17 at most. The bound keeps a line of commas from filling memory.
const MOST_COLUMNS: usize = 1024;

pub(crate) fn is_plaso_header(line: &str) -> bool {
    let columns = line.replace('"', "");
    columns.starts_with("date,time,timezone,MACB,")
        || (columns.starts_with("datetime,") && columns.contains("timestamp_desc"))
}

pub(crate) fn plaso_events(file: &EvidenceFile) -> Records<Event> {
    let header = OnceCell::new();
    let rows = lines::parse(file, move |file, line| {
        let values = csv_fields(line.text);
        let Some(columns) = header.get() else {
            header.get_or_init(|| values);
            return Ok(None);
        };
        if values.len() != columns.len() {
            return Err(line.problem(
                file,
                format_args!("the row does not have {} columns", columns.len()),
            ));
        }
        let mut event = file.event(line.number);
        for (column, value) in columns.iter().zip(values).filter(|(_, value)| value != "-") {
            event.push(column, value);
        }
        event.time = event
            .get("datetime")
            .map_or_else(|| l2t_time(&event), parse_time);
        Ok(Some(event))
    });
    Box::new(rows.filter_map(Result::transpose))
}

/// plaso quotes nothing, though a message may start with a quote, while a spreadsheet that saves
/// the file again does quote. So quotes count only where they enclose a whole field.
fn csv_fields(line: &str) -> Vec<String> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"]|"")*",|[^,]*,"#).expect("a constant pattern"));
    let unquote = |field: &str| match field
        .strip_prefix('"')
        .and_then(|field| field.strip_suffix('"'))
    {
        Some(inner) if !inner.replace("\"\"", "").contains('"') => inner.replace("\"\"", "\""),
        _ => field.to_owned(),
    };
    let line = format!("{line},");
    FIELD
        .find_iter(&line)
        .take(MOST_COLUMNS)
        .map(|field| unquote(&line[field.start()..field.end() - 1]))
        .collect()
}

fn l2t_time(row: &Event) -> Option<Timestamp> {
    let text = format!("{} {}", row.get("date")?, row.get("time")?);
    let civil = DateTime::strptime("%m/%d/%Y %H:%M:%S", text).ok()?;
    Some(civil.in_tz(row.get("timezone")?).ok()?.timestamp())
}

/// `MD5|name|inode|mode|UID|GID|size|atime|mtime|ctime|crtime`. The name may hold bars itself.
fn body_columns(line: &str) -> Option<[&str; 11]> {
    let (md5, rest) = line.split_once('|')?;
    let mut columns: Vec<_> = rest.rsplitn(10, '|').chain([md5]).collect();
    columns.reverse();
    let columns: [&str; 11] = columns.try_into().ok()?;
    let is_number = |column: &&str| column.parse::<f64>().is_ok();
    columns[6..].iter().all(is_number).then_some(columns)
}

pub(crate) fn is_body(line: &str) -> bool {
    body_columns(line).is_some()
}

pub(crate) fn body_events(file: &EvidenceFile) -> Records<Event> {
    lines::parse(file, |file, line| {
        let [md5, name, inode, mode, uid, gid, size, times @ ..] = body_columns(line.text)
            .ok_or_else(|| line.problem(file, "not the 11 columns of a bodyfile"))?;
        let path = name
            .trim_end_matches(" (deleted)")
            .trim_end_matches(" (deleted-realloc)");
        let stream = path.strip_suffix(" ($FILE_NAME)");
        let mut event = with_path(file.event(line.number), stream.unwrap_or(path))
            .with("deleted", path != name)
            .with("size", size)
            .with("inode", inode)
            .with("mode", mode)
            .with("uid", uid)
            .with("gid", gid);
        if name.ends_with(" (deleted-realloc)") {
            event.push("reallocated", true);
        }
        if stream.is_some() {
            event.push("attribute", "$FILE_NAME");
        }
        if md5.bytes().any(|digit| digit != b'0') {
            event.push("md5", md5);
        }
        let times = times.map(parse_time);
        for (name, time) in ["accessed", "modified", "changed", "created"]
            .into_iter()
            .zip(times)
        {
            if let Some(time) = time {
                event.push(name, time);
            }
        }
        event.time = times[1];
        Ok(event)
    })
}
