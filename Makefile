# make            build the games
# make run        play the raycaster
# make emulate    play it through the harness
# make test       run the tests

include mk/tools.mk

NASMFLAGS = -f elf64 -g -F dwarf -Werror -Iasm/include/ -Iasm/
LDFLAGS = -static

objects = $(patsubst asm/%.asm,build/asm/%.o,$(sort $(wildcard $(1:%=%/*.asm) $(1:%=%/*/*.asm))))
LIB := $(call objects,asm/lib)
LINUX := $(call objects,asm/platform/linux) $(patsubst asm/%.asm,build/asm/%.o,$(sort $(wildcard asm/platform/*.asm)))
RAYCASTER := $(call objects,asm/raycaster)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all games run emulate test lint clean

all: games
games: harness/games/baremetal

baremetal: $(RAYCASTER) $(LINUX) $(LIB)
	$(LINKER) $(LDFLAGS) -o $@ $^

harness/games/%: %
	@mkdir -p $(@D)
	cp $< $@

# NASM 2.16.01 leaves includes out of the lists that -MD writes, so each object depends on them all.
INCLUDED := $(shell find asm -type f ! -name '*.asm')

build/asm/%.o: asm/%.asm $(INCLUDED) | $(NASM_FETCHED)
	@mkdir -p $(@D)
	$(NASM) $(NASMFLAGS) -o $@ $<

-include mk/voxel.mk

run: baremetal
	./baremetal

emulate: games $(VENV_READY)
	$(PYTHON) -m harness run

test: all $(VENV_READY)
	$(PYTHON) -m pytest -n auto

lint: $(VENV_READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

clean:
	rm -rf build dist baremetal voxel harness/games .pytest_cache .mypy_cache .ruff_cache .hypothesis
