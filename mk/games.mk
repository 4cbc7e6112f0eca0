# What the games are made of. mk/build_hook.py reads this file too, where there may be no make,
# so it holds only lines of the form NAME = WORDS.

GAMES = baremetal voxel
baremetal_SOURCES = asm/raycaster/*.asm asm/raycaster/game/*.asm asm/raycaster/levels/*.asm asm/raycaster/render/*.asm asm/raycaster/editor/*.asm
voxel_SOURCES = asm/voxel/*.asm asm/voxel/*/*.asm

# Every game is linked with these.
LINUX_SOURCES = asm/platform/linux/*.asm asm/platform/*.asm
LIB_SOURCES = asm/lib/*.asm

NASMFLAGS = -f elf64 -g -F dwarf -Iasm/include/ -Iasm/
LINKFLAGS = -m elf_x86_64 -static -z noseparate-code -z max-page-size=4096 -T mk/program.ld
