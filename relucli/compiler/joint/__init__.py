"""Targets of many inputs as sums of parts, each fitted as one joint block or left to the blocks.

1. Each target becomes a sum of terms. A term's *directions* are the linear forms through which it
   reads the inputs.
2. Terms with the same directions are one part, whichever outputs they belong to. Two parts are
   joined while one fit is forecast to be smaller than two.
3. A part is fitted if that should beat its blocks, or spare all wires a stage of blocks. Each
   output's tolerance is shared in proportion to how fast the parts' sizes grow.
4. The largest part is fitted first. A part whose fits fail goes to the blocks.
5. The rest is built by blocks, and all are laid out as a sum of networks.
"""
