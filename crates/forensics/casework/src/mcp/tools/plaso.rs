//! plaso's timeline of everything that it can parse.

use crate::findings::Class;
use anyhow::{Context, Result, bail};
use evidence::Format;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::image::add_segments;
use super::{Job, Reader};
use crate::mcp::Settings;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::program::{PLASO, Package, arguments};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuperTimeline {
    /// A plaso parser filter, such as `winevtx,prefetch`; by default plaso chooses.
    parsers: Option<String>,
}

impl Reader for SuperTimeline {
    const NAME: &str = "generate_super_timeline";
    const DESCRIPTION: &str =
        "One timeline of everything that plaso can parse in an image, file or folder. It is slow.";

    fn package(_: &Input) -> Option<&'static Package> {
        Some(&PLASO)
    }

    fn prepare(&mut self, input: &mut Input, bounds: &Bounds, _: &Settings) -> Result<()> {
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
        extract.extend(arguments!["--storage_file=timeline.plaso", &job.input.path]);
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
            if let Some(event) = job.sink.keep(event) {
                job.sink.push(Class::Timeline, event)?;
            }
        }
        Ok(())
    }
}
