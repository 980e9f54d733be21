# Anthropic's list prices, in dollars for a million tokens. A test holds every row to the totals
# that the pinned Claude Code reports. A suite's `prices` adds rows, or replaces them.
claude-fable-5-2: {input: 8, output: 40, cache_read: 0.2}
claude-fable-5-1: {input: 10, output: 50, cache_read: 0.25}
claude-fable-5: {input: 10, output: 50, cache_read: 1}
claude-mythos-5-2: {input: 8, output: 40, cache_read: 0.2}
claude-opus-5-6: {input: 4, output: 20, cache_read: 0.2, fast: 2}
claude-opus-5-5: {input: 4, output: 20, cache_read: 0.2, fast: 2}
claude-opus-5: {input: 5, output: 25, cache_read: 0.5, fast: 2}
claude-opus-4-8: {input: 5, output: 25, cache_read: 0.5, fast: 2}
claude-opus-4-7: {input: 5, output: 25, cache_read: 0.5, fast: 6}
claude-opus-4-6: {input: 5, output: 25, cache_read: 0.5, fast: 6}
claude-opus-4-5: {input: 5, output: 25, cache_read: 0.5}
claude-opus-4-1: {input: 15, output: 75, cache_read: 1.5}
claude-opus-4-0: {input: 15, output: 75, cache_read: 1.5}
claude-sonnet-5-6: {input: 2, output: 10, cache_read: 0.1}
claude-sonnet-5-5: {input: 2, output: 10, cache_read: 0.1}
claude-sonnet-5: {input: 2, output: 10, cache_read: 0.2}
claude-sonnet-4-6: {input: 3, output: 15, cache_read: 0.3}
claude-sonnet-4-5: {input: 3, output: 15, cache_read: 0.3}
claude-sonnet-4-0: {input: 3, output: 15, cache_read: 0.3}
claude-haiku-5-5: {input: 0.1, output: 0.5, cache_read: 0.01, long_context: {above: 100000, factor: 5}}
claude-haiku-4-5: {input: 1, output: 5, cache_read: 0.1}
claude-3-5-haiku: {input: 0.8, output: 4, cache_read: 0.08}
