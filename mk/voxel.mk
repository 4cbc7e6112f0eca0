# make qemu       boot the block world in QEMU, or with GAME=baremetal the raycaster.
#                 QEMUFLAGS adds options, such as -enable-kvm or -s -S.
#                 DISK names the image that keeps the world; `make clean` leaves it alone.
# make iso        build/voxel.iso, which offers both games from a disc or a USB stick,
#                 under BIOS and UEFI

GAME = voxel
DISK = voxel.disk

PC := $(call objects,asm/platform/pc) $(filter-out build/asm/platform/linux/%,$(LINUX))
KERNELS := $(GAMES:%=build/%.kernel)

# The memory that each kernel is promised to boot in.
voxel_MEGABYTES = 4
baremetal_MEGABYTES = 16

QEMU = qemu-system-x86_64
GRUB_MKRESCUE = $(or $(call first_that_says,x86_64-elf-grub-mkrescue grub2-mkrescue \
	i686-elf-grub-mkrescue,--version,GRUB),grub-mkrescue)

# $(call require,PROGRAM,PACKAGES FOR apt,FOR dnf,FOR pacman,FOR brew)
require = command -v $(1) >/dev/null || { \
	for install in "sudo apt-get install $(2)" "sudo dnf install $(3)" "sudo pacman -S $(4)" \
		"brew install $(5)" "your package manager"; do \
		set -- $${install\#sudo }; command -v $$1 >/dev/null && break; \
	done; echo "$(1) is needed and was not found. Install it with: $$install" >&2; exit 1; }

.PHONY: qemu iso

all: $(KERNELS)

build/voxel.kernel: $(call objects_of,$(voxel_SOURCES))
build/baremetal.kernel: $(call objects,asm/raycaster/pc) \
	$(filter-out build/asm/raycaster/editor/%,$(call objects_of,$(baremetal_SOURCES)))

# Loaders look for the Multiboot header in the first 8 KB, so pages must be small.
$(KERNELS): build/%.kernel: $(PC) $(LIB) asm/platform/pc/kernel.ld
	$(LINKER) -m elf_x86_64 -static -z max-page-size=4096 --defsym megabytes=$($*_MEGABYTES) \
		-T $(filter %.ld,$^) -o $@ $(filter %.o,$^)

# An empty disk is the mark of asm/platform/disk.inc, and zeros to make up 256 KB. It has no
# prerequisite, so that one with a world on it is never made again.
$(DISK):
	{ printf 'BAREMETAL DISK 1'; head -c 262128 /dev/zero; } > $@

.PRECIOUS: $(DISK)

comma = ,
voxel_DRIVE = -drive file=$(subst $(comma),$(comma)$(comma),$(DISK)),format=raw,if=ide

qemu: build/$(GAME).kernel $(if $($(GAME)_DRIVE),$(DISK))
	@$(call require,$(QEMU),qemu-system-x86 qemu-system-gui,qemu-system-x86,qemu-desktop,qemu)
	$(QEMU) -kernel $< -m $($(GAME)_MEGABYTES) $($(GAME)_DRIVE) -serial stdio $(QEMUFLAGS)

iso: build/voxel.iso

build/voxel.iso: $(KERNELS) asm/platform/pc/grub.cfg
	@$(call require,$(GRUB_MKRESCUE),grub-common grub-pc-bin grub-efi-amd64-bin,grub2-tools-extra \
		grub2-pc-modules grub2-efi-x64-modules,grub,x86_64-elf-grub)
	@$(call require,xorriso,xorriso,xorriso,libisoburn,xorriso)
	@$(call require,mformat,mtools,mtools,mtools,mtools)
	@mkdir -p build/iso/boot/grub
	cp $(KERNELS) build/iso/boot/
	cp asm/platform/pc/grub.cfg build/iso/boot/grub/
	$(GRUB_MKRESCUE) --locales= --fonts= --themes= -o $@ build/iso -quiet
	@boots=$$(xorriso -indev $@ -report_el_torito plain 2>/dev/null); \
	for firmware in BIOS UEFI; do case $$boots in *$$firmware*) ;; \
		*) echo "$@ will not boot under $$firmware: GRUB's modules for that are not installed";; \
	esac; done
