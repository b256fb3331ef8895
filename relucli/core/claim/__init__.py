"""What a file promises: domain, targets, tolerances, and hints for the proof."""
