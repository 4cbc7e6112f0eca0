# make qemu       boot the block world in QEMU; QEMUFLAGS adds options, such as -enable-kvm or -s -S
# make iso        build/voxel.iso, which boots from a disc or a USB stick under BIOS and UEFI

VOXEL := $(call objects_of,$(voxel_SOURCES))
PC := $(call objects,asm/platform/pc) $(filter-out build/asm/platform/linux/%,$(LINUX))

QEMU = qemu-system-x86_64
GRUB_MKRESCUE = $(if $(shell command -v grub2-mkrescue),grub2-mkrescue,grub-mkrescue)

require = command -v $(1) >/dev/null || $(call advise,$(1),$(2),$(3))

.PHONY: qemu iso

all: build/voxel.kernel

# Loaders look for the Multiboot header in the first 8 KB, so pages must be small.
build/voxel.kernel: $(VOXEL) $(PC) $(LIB) asm/platform/pc/kernel.ld
	$(LINKER) -m elf_x86_64 -static -z max-page-size=4096 -T $(filter %.ld,$^) -o $@ $(filter %.o,$^)

qemu: build/voxel.kernel
	@$(call require,$(QEMU),qemu-system-x86,qemu)
	$(QEMU) -kernel $< -m 4 -serial stdio $(QEMUFLAGS)

iso: build/voxel.iso

build/voxel.iso: build/voxel.kernel asm/platform/pc/grub.cfg
	@$(call require,$(GRUB_MKRESCUE),grub-common grub-pc-bin grub-efi-amd64-bin)
	@$(call require,xorriso,xorriso)
	@$(call require,mformat,mtools)
	@mkdir -p build/iso/boot/grub
	cp $< build/iso/boot/
	cp asm/platform/pc/grub.cfg build/iso/boot/grub/
	$(GRUB_MKRESCUE) --locales= --fonts= --themes= -o $@ build/iso -quiet
	@boots=$$(xorriso -indev $@ -report_el_torito plain 2>/dev/null); \
	case $$boots in *BIOS*) ;; *) echo "$@ will not boot under BIOS: install grub-pc-bin";; esac; \
	case $$boots in *UEFI*) ;; *) echo "$@ will not boot under UEFI: install grub-efi-amd64-bin";; esac
