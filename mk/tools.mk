# Finds the assembler, the linker and Python, and sets up under build/ whatever is missing.
# To choose your own: make NASM=... LINKER=... PYTHON=...

FETCHED_NASM = build/tools/bin/nasm
ifeq ($(shell uname -sm),Linux x86_64)
FETCHED_LINKER = build/tools/bin/x86_64-linux-gnu-ld
else
FETCHED_LINKER = build/tools/zig-ld
endif

# $(call first_that_says,PROGRAMS,ARGUMENTS,PATTERN)
first_that_says = $(shell for program in $(1); do \
	$$program $(2) 2>/dev/null </dev/null | grep -qE '$(3)' && { echo $$program; break; }; done)

ifndef NASM
NASM := $(or $(call first_that_says,nasm,-v,^NASM version),$(FETCHED_NASM))
endif
ifndef LINKER
LINKER := $(or $(call first_that_says,x86_64-linux-gnu-ld x86_64-elf-ld ld ld.lld,-V,LLD |elf_x86_64),\
	$(FETCHED_LINKER))
endif
TOOLS = $(filter $(FETCHED_NASM) $(FETCHED_LINKER),$(NASM) $(LINKER))

# $(call advise,WHAT,PACKAGE[,ITS NAME IN HOMEBREW]) fails with the command that installs it.
advise = { \
	for install in "sudo apt-get install $(2)" "sudo dnf install $(2)" "sudo pacman -S $(2)" \
		"sudo zypper install $(2)" "sudo apk add $(2)" "brew install $(or $(3),$(2))" \
		"conda install -c conda-forge $(2)"; do \
		set -- $${install\#sudo }; command -v $$1 >/dev/null && break; \
	done; echo "$(1) is needed and was not found. Install it with: $$install" >&2; exit 1; }

$(FETCHED_NASM):
	@sh mk/fetch nasm $(@F) || $(call advise,NASM,nasm)

build/tools/bin/x86_64-linux-gnu-ld:
	@sh mk/fetch binutils-x86-64-linux-gnu $(@F) || $(call advise,A linker for x86-64 ELF,lld)

# RUNTIME stands for all that the harness needs, DEVELOPMENT for the tests' and linters' needs too.
ifneq ($(origin PYTHON),command line)
PYTHON = build/venv/bin/python
RUNTIME = build/venv/runtime
DEVELOPMENT = build/venv/development
endif

SYSTEM_PYTHON = $(call first_that_says,python3 python3.14 python3.13 python3.12 python3.11,\
	-V,^Python 3\.(1[1-9]|[2-9][0-9]))
ANY_PYTHON = $(if $(filter command,$(origin PYTHON)),$(PYTHON),$(SYSTEM_PYTHON))
PIP_INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check

# Debian and Ubuntu leave pip out of Python, so there it is fetched.
build/venv/made:
	@test -n "$(SYSTEM_PYTHON)" || $(call advise,Python 3.11 or newer,python3)
	@echo "Making a virtual environment in build/venv"
	@$(SYSTEM_PYTHON) -m venv --clear --without-pip build/venv
	@$(PYTHON) -m ensurepip >/dev/null 2>&1 || { sh mk/fetch python3-pip-whl && \
		set -- build/tools/usr/share/python-wheels/pip-*.whl && \
		PYTHONPATH=$$1 $(PIP_INSTALL) --no-index --ignore-installed $$1; } || \
		$(call advise,pip,python3-venv)
	@touch $@

# On other systems the linker is LLD, from the ziglang package, which the harness needs there anyway.
build/tools/zig-ld: $(if $(RUNTIME),build/venv/made)
	$(if $(RUNTIME),$(PIP_INSTALL) ziglang)
	@mkdir -p $(@D)
	@$(PYTHON) -c 'import shlex, ziglang; \
		print("#!/bin/sh\nexec", shlex.quote(ziglang.__path__[0] + "/zig"), "ld.lld \"$$@\"")' > $@
	@chmod +x $@

build/venv/runtime: build/venv/made pyproject.toml | games
	$(PIP_INSTALL) --editable .
	@touch $@

build/venv/development: build/venv/runtime
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@
