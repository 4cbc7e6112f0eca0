"""iced-x86 as WebAssembly, for the CPUs that its Python package has no wheel for, such as Arm.

`iced.wasm` is `iced_x86_bg.wasm`, unchanged, from version 1.21.0 of the npm package `iced-x86`,
which iced's makers publish under the MIT licence in `LICENSE.txt`. `mk/portable_iced.py` copies
both here, and writes `members.json` and `constants.json`. Run it to move to another version.
"""
