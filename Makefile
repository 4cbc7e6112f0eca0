# make               build the games
# make run           play the raycaster
# make emulate       play it through the harness
# make test          run the tests; PYTESTFLAGS adds options
# make test-systems  run the slow ones, most of which install or boot whole systems
# make test-exhaustive  run the slowest: every instruction against the real CPU, long fuzzes, sweeps
# make coverage      measure how much of the assembly the tests reach
# make bench         measure speed and size
# make lint          check the Python's style and types
# make wheel         build the harness's wheel, with the games inside, in dist/
# make extension     pack the VS Code extension, in dist/
# make clean

include mk/games.mk
include mk/tools.mk

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all games run emulate test test-systems test-exhaustive coverage bench lint wheel extension clean

# The object files for some patterns of sources, and for all that is in a folder.
objects_of = $(patsubst %.asm,build/%.o,$(sort $(wildcard $(1))))
objects = $(call objects_of,$(1)/*.asm $(1)/*/*.asm)
LINUX := $(call objects_of,$(LINUX_SOURCES))
LIB := $(call objects_of,$(LIB_SOURCES))

all: games
games: $(GAMES:%=harness/games/%)

game_objects = $(call objects_of,$($(1)_SOURCES)) $(LINUX) $(LIB)
$(foreach game,$(GAMES),$(eval $(game): $(call game_objects,$(game))))
$(foreach game,$(GAMES),$(eval harness/games/$(game): $(patsubst %.o,%.lst,$(call game_objects,$(game)))))

$(GAMES): mk/program.ld
	$(LINKER) $(LINKFLAGS) -Map build/$@.map -o $@ $(filter %.o,$^)

# The harness's copies carry the facts that strict mode uses. With no Python they are plain copies.
harness/games/%: % harness/binary/facts.py
	@mkdir -p $(@D)
	$(if $(ANY_PYTHON),$(ANY_PYTHON) -m harness.build.prebuilt $< build/$<.map $@ $(call game_objects,$<) $(filter -I%,$(NASMFLAGS)),cp $< $@)

# NASM 2.16.01 leaves includes out of the lists that -MD writes, so each object depends on them all.
INCLUDED := $(shell find asm -type f ! -name '*.asm' ! -name '.*' ! -name '*[ ~\#]*')

build/asm/%.o: asm/%.asm $(INCLUDED) mk/games.mk | $(TOOLS)
	@mkdir -p $(@D)
	$(NASM) $(NASMFLAGS) -Werror -o $@ $<

# A run of its own, since these options make DWARF ignore `.nolist`.
build/asm/%.lst: asm/%.asm $(INCLUDED) mk/games.mk | $(TOOLS)
	@mkdir -p $(@D)
	$(NASM) $(NASMFLAGS) -w-all -Lefm -l $@ -o $@.tmp $< && rm $@.tmp

-include mk/voxel.mk

ifeq ($(shell uname -sm),Linux x86_64)
run: baremetal
	./baremetal
else
run: emulate
endif

emulate: games $(RUNTIME)
	$(PYTHON) -m harness run

PYTEST = $(PYTHON) -m pytest -n auto $(PYTESTFLAGS)
# The PC's platform runs in ring 0, so it is tested in QEMU, where lines cannot be measured.
COVERAGE = --asm-cov-lines --asm-cov-source=asm --asm-cov-omit=asm/platform/pc --asm-cov-min=95

# Compiled first, since many tests start Python, and it may be told not to keep what it compiles.
test: all $(DEVELOPMENT)
	@$(PYTHON) -m compileall -q harness
	$(PYTEST) -m 'not system and not exhaustive' $(if $(filter coverage,$(MAKECMDGOALS)),$(COVERAGE))

test-systems: all $(DEVELOPMENT)
	$(PYTEST) -m 'system and not exhaustive' --dist loadgroup

test-exhaustive: all $(DEVELOPMENT)
	$(PYTEST) -m exhaustive --dist loadgroup

coverage: test

# Qiling, which the harness is timed against, has an environment of its own.
build/qiling/made: | $(DEVELOPMENT)
	$(PYTHON) -m venv --clear --without-pip $(@D)
	$(PYTHON) -m pip --python $(@D)/bin/python install --quiet qiling==1.4.6 setuptools
	@touch $@

bench: all $(DEVELOPMENT) $(if $(QILING_PYTHON),,build/qiling/made)
	$(PYTHON) -m bench

lint: $(DEVELOPMENT)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -m mypy --platform darwin
	$(PYTHON) -m mypy --platform win32 --exclude console/posix.py

wheel: $(TOOLS) $(DEVELOPMENT)
	$(PYTHON) -m hatchling build --target wheel

extension: $(RUNTIME)
	$(PYTHON) editors/vsix.py dist/harness-debug.vsix

clean:
	rm -rf build dist $(GAMES) harness/games .pytest_cache .mypy_cache .ruff_cache .hypothesis
