//! The catalogue of tools. Most are readers, which turn a path into records, and share the
//! arguments that filter and page them.

mod artifacts;
mod casework;
mod disk;
mod files;

mod memory;
mod plaso;
mod scan;
mod sigma;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use evidence::{EvidenceFile, Format};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use artifacts::EventRecord;
pub use files::tools_for;
pub use sigma::RulePack;

use crate::mcp::bounds::{Bounds, EXTRACTED, Input, sha256};
use crate::mcp::containers::safe_name;
use crate::mcp::page::Page;
use crate::mcp::program::{Package, Workbench};
use crate::mcp::spool::Sink;
use crate::mcp::{Settings, Toolbox};

pub type Arguments = Map<String, Value>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub schema: fn() -> Arguments,
    /// Whether it turns evidence into records, and so gives the same answer each time.
    pub is_reader: bool,
    pub(crate) call: fn(&mut Toolbox, Arguments) -> Result<Value>,
}

pub const TOOLS: &[Tool] = &[
    reader::<files::ListEvidence>(),
    reader::<artifacts::EventLogs>(),
    reader::<artifacts::Prefetch>(),
    reader::<artifacts::Mft>(),
    reader::<artifacts::Amcache>(),
    reader::<artifacts::Registry>(),
    reader::<artifacts::Pcap>(),
    reader::<sigma::Sigma>(),
    reader::<scan::Yara>(),
    reader::<files::Hashes>(),
    reader::<files::Strings>(),
    reader::<disk::OpenImage>(),
    reader::<disk::ListFiles>(),
    reader::<disk::ExtractFile>(),
    reader::<disk::Timeline>(),
    reader::<plaso::SuperTimeline>(),
    reader::<memory::Processes>(),
    reader::<memory::Connections>(),
    reader::<memory::InjectedCode>(),
    reader::<memory::Services>(),
    reader::<memory::CommandLines>(),
    reader::<memory::DumpProcess>(),
    action::<casework::Enrich>(),
    action::<crate::findings::Finding>(),
    action::<casework::Withdraw>(),
    action::<casework::SelfCorrection>(),
    action::<casework::GenerateReport>(),
];

/// What a reader works with.
pub(crate) struct Job<'a> {
    pub input: &'a Input,
    pub bounds: &'a Bounds,
    pub settings: &'a Settings,
    pub workbench: &'a mut Workbench,
    pub sink: &'a mut Sink,
}

impl Job<'_> {
    /// Moves a program's product among the extracted files, under a name that is safe whatever the
    /// evidence called it.
    fn keep(&mut self, product: &Path, called: &str) -> Result<EvidenceFile> {
        let name = format!("{}_{}", self.sink.execution.id, safe_name(called));
        let target = self.bounds.folder("extracted")?.join(&name);
        fs_err::rename(product, &target)?;
        let outputs = &mut self.sink.execution.outputs;
        outputs.insert(format!("extracted/{name}"), sha256(&target)?);
        Ok(EvidenceFile::named(&target, &format!("{EXTRACTED}{name}"))?)
    }
}

/// A tool that reads evidence. The type holds its own options.
pub(crate) trait Reader: DeserializeOwned + Serialize + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// The formats that it picks from a folder; none named means all.
    const FORMATS: &[Format] = &[];
    /// A tool that only lists files does not pay for hashing them.
    const READS_CONTENT: bool = true;

    /// The outside program that it needs for this input.
    fn package(_: &Input) -> Option<&'static Package> {
        None
    }

    /// Whether it reads the files inside archives and disk images too, unasked.
    fn opens_containers(&self) -> bool {
        !Self::FORMATS.is_empty()
    }

    /// Settles what is chosen before the records are stored, and what afterwards.
    fn narrow(&mut self, _: &mut Page) {}

    /// Completes the input and the options, so that together they decide the records.
    fn prepare(&mut self, _: &mut Input, _: &Bounds, _: &Settings) -> Result<()> {
        Ok(())
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()>;
}

/// Any other tool. The type holds its arguments.
pub(crate) trait Action: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn act(self, toolbox: &mut Toolbox) -> Result<Value>;
}

#[derive(Deserialize, JsonSchema)]
struct Common {
    /// A file or folder, relative to the evidence and also inside a zip, tar or disk image; all of it by default.
    #[serde(default)]
    path: String,
    #[serde(flatten)]
    page: Page,
}

static COMMON: LazyLock<Arguments> = LazyLock::new(properties::<Common>);

const fn reader<T: Reader>() -> Tool {
    Tool {
        name: T::NAME,
        description: T::DESCRIPTION,
        schema: || {
            let (mut own, mut properties) = (schema::<T>(), COMMON.clone());
            properties.extend(self::properties::<T>());
            own.insert("properties".to_owned(), properties.into());
            own
        },
        is_reader: true,
        call: |toolbox, arguments| {
            let (common, own): (Arguments, Arguments) = arguments
                .into_iter()
                .partition(|(name, _)| COMMON.contains_key(name));
            let Common { path, mut page } = parse_arguments(common)?;
            let mut reader: T = parse_arguments(own)?;
            reader.narrow(&mut page);
            toolbox.read(reader, &path, &page)
        },
    }
}

const fn action<T: Action>() -> Tool {
    Tool {
        name: T::NAME,
        description: T::DESCRIPTION,
        schema: schema::<T>,
        is_reader: false,
        call: |toolbox, arguments| parse_arguments::<T>(arguments)?.act(toolbox),
    }
}

/// Models write `null` for an argument that they mean to leave out.
pub fn parse_arguments<T: DeserializeOwned>(mut arguments: Arguments) -> Result<T> {
    arguments.retain(|_, value| !value.is_null());
    serde_json::from_value(arguments.into()).context("the arguments do not fit the tool's schema")
}

/// Without references, which the servers of local models do not all follow.
fn schema<T: JsonSchema>() -> Arguments {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        settings.transforms.push(Box::new(RecursiveTransform(slim)));
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let object = schema.ensure_object();
    object.retain(|name, _| name != "title" && name != "description");
    object.entry("properties").or_insert(json!({}));
    std::mem::take(object)
}

/// Drops what tells a model nothing, since every request pays for every schema.
fn slim(schema: &mut schemars::Schema) {
    for keyword in ["default", "format", "minimum"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind[1] == "null") {
        *kind = kind[0].take();
    }
}

fn properties<T: JsonSchema>() -> Arguments {
    schema::<T>()["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default()
}
