//! Work on evidence that has no key: findings, the MCP tools, investigations and playbooks.

pub mod findings;
pub mod investigate;
pub mod mcp;
pub mod playbook;

use findings::audit::Rule;
use scorer::assertion::NamedCheck;
use suite::Registry;

/// Adds the forensic tools for agents, and the examiner's rules for assertions.
pub fn register(registry: &mut Registry) {
    registry.add::<&dyn runner::ToolServer>(&mcp::OwnServer);
    for rule in Rule::ALL {
        registry.add(NamedCheck {
            name: rule.name(),
            check: |name, subject, _, report| {
                let outputs =
                    Vec::from_iter(subject.trace.tool_calls.iter().map(|call| &*call.output));
                Ok(name
                    .parse::<Rule>()
                    .map_err(anyhow::Error::msg)?
                    .check(report, &outputs))
            },
        });
    }
}
