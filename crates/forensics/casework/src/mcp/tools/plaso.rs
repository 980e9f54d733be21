//! plaso's timeline of everything that it can parse.

use crate::findings::Class;
use anyhow::{Context, Result, bail, ensure};
use evidence::{Event, EvidenceFile, Format};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Reader};
use crate::mcp::Settings;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::containers::safe_name;
use crate::mcp::disk::add_segments;
use crate::mcp::program::{PLASO, Package, arguments};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuperTimeline {
    /// A plaso parser filter, such as `winevtx,prefetch`; by default plaso chooses.
    parsers: Option<String>,
    /// Only the files of no format that the other tools know.
    #[serde(default)]
    unparsed: bool,
}

/// The folder of the workbench that holds a numbered folder for each chosen file.
const CHOSEN: &str = "chosen-files";

impl Reader for SuperTimeline {
    const NAME: &str = "generate_super_timeline";
    const DESCRIPTION: &str =
        "One timeline of everything that plaso can parse in an image, file or folder. It is slow.";

    fn package(_: &Input) -> Option<&'static Package> {
        Some(&PLASO)
    }

    fn opens_containers(&self) -> bool {
        self.unparsed
    }

    fn prepare(&mut self, input: &mut Input, bounds: &Bounds, _: &Settings) -> Result<()> {
        if self.unparsed {
            input.files.retain(|file| input.contents.is_unparsed(file));
            ensure!(
                !input.files.is_empty(),
                "the other tools know the format of every file here"
            );
            return Ok(());
        }
        // plaso walks the folder itself, so nothing can be left out for it.
        if let Some(problem) = input.left_out.first() {
            bail!("{problem}; name a folder without it");
        }
        if input.is_folder {
            Ok(())
        } else {
            add_segments(input, bounds)
        }
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let quiet = arguments!["--quiet", "--unattended", "--status_view=none"];
        let mut extract = arguments!["--partitions=all", "--volumes=all", "--vss_stores=none"];
        extract.extend(
            self.parsers
                .iter()
                .map(|filter| format!("--parsers={filter}").into()),
        );
        // A folder inside a container is no folder on disk.
        let is_chosen = self.unparsed || !job.input.path.exists();
        let mut source = job.input.path.clone();
        if is_chosen {
            source = job.workbench.path().join(CHOSEN);
            for (number, file) in job.input.files.iter().enumerate() {
                let folder = source.join(number.to_string());
                fs_err::create_dir_all(&folder)?;
                fs_err::copy(&file.path, folder.join(safe_name(&file.name)))?;
            }
            // The times of the copies say nothing of the evidence.
            extract.extend(self.parsers.is_none().then(|| "--parsers=!filestat".into()));
        }
        extract.extend(arguments!["--storage_file=timeline.plaso", source]);
        let sort = arguments![
            "-o",
            "dynamic",
            "--output_time_zone=UTC",
            "-w",
            "timeline.csv",
            "timeline.plaso"
        ];
        for (program, list) in [("log2timeline", extract), ("psort", sort)] {
            let list = [quiet.clone(), list].concat();
            job.workbench.run(&PLASO, program, &list)?.succeeded()?;
        }
        let csv = job.workbench.path().join("timeline.csv");
        let mut file = job
            .keep(&csv, "timeline.csv")
            .context("plaso wrote no timeline")?;
        file.format = Format::PlasoCsv;
        for event in file.events() {
            if let Some(mut event) = job.sink.keep(event) {
                if let Some(file) = original(&event, job.input).filter(|_| is_chosen) {
                    let mut named = Event::new(file.name.clone(), event.format, event.index);
                    named.time = event.time;
                    let kept = event.fields().filter(|(name, _)| *name != "display_name");
                    event = kept.fold(named, |named, (name, value)| named.with(name, value));
                }
                job.sink.push(Class::Timeline, event)?;
            }
        }
        Ok(())
    }
}

/// The file whose copy a row is from.
fn original<'a>(row: &Event, input: &'a Input) -> Option<&'a EvidenceFile> {
    let (_, inside) = row.get("display_name")?.split_once(CHOSEN)?;
    input
        .files
        .get(inside.split('/').nth(1)?.parse::<usize>().ok()?)
}
