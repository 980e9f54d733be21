//! The `examples` rewriter on its own, so that a benchmark can give a rival the same proposer.
//! It reads `[request, cases]` as JSON, and prints the file's new text.

use rewriter::examples::{Labelled, propose};

fn main() -> anyhow::Result<()> {
    let (request, cases): (suite::Request, Vec<Labelled>) =
        serde_json::from_reader(std::io::stdin())?;
    print!(
        "{}",
        propose(&request, &cases, &|_| true).unwrap_or(request.content.clone())
    );
    Ok(())
}
