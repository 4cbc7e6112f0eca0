; The display adapter of QEMU and Bochs, which can be put in true colour without the firmware's
; help. A game with a large palette then need not make do with the VGA's 256 colours.
%include "platform/pc/pc.inc"

PCI_ADDRESS         equ 0xCF8
PCI_DATA            equ 0xCFC
FIRST_DEVICE        equ 1 << 31             ; the address of the id of device 0 on PCI bus 0
DEVICE_STEP         equ 1 << 11
DEVICES             equ 32
FIRST_MEMORY        equ 0x10                ; BAR0: the register that holds its memory's address
IDENTITY            equ 0x1111_1234         ; device and vendor

MODE_INDEX          equ 0x1CE
MODE_DATA           equ 0x1CF
MODE_WIDTH          equ 2 * SCREEN_WIDTH
MODE_HEIGHT         equ 2 * SCREEN_HEIGHT
MODE_DEPTH          equ 32

; Pairs of a register and its value: turn off, set the size and the depth, and turn on with a linear
; framebuffer.
table mode_setup
    dw      4, 0, 1, MODE_WIDTH, 2, MODE_HEIGHT, 3, MODE_DEPTH, 4, 0x41
endtable

; If the machine has this adapter, set the mode, and describe it in boot_info as a loader would.
; out:  eax = 1 if so, else 0
proc bochs_start
    mov     edi, FIRST_DEVICE
.device:
    call    pci_read
    cmp     eax, IDENTITY
    je      .found
    add     edi, DEVICE_STEP
    cmp     edi, FIRST_DEVICE + DEVICES * DEVICE_STEP
    jb      .device
    xor     eax, eax
    return

.found:
    add     edi, FIRST_MEMORY
    call    pci_read
    and     eax, -16                        ; the low bits are flags
    mov     [boot_info + BootInfo.framebuffer], rax
    mov     dword [boot_info + BootInfo.pitch], MODE_WIDTH * MODE_DEPTH / 8
    mov     dword [boot_info + BootInfo.width], MODE_WIDTH
    mov     dword [boot_info + BootInfo.height], MODE_HEIGHT
    mov     byte [boot_info + BootInfo.depth], MODE_DEPTH
    mov     byte [boot_info + BootInfo.kind], KIND_RGB
    mov     word [boot_info + BootInfo.channels], 16 | 8 << 8
    mov     word [boot_info + BootInfo.channels + 2], 8 | 8 << 8
    mov     word [boot_info + BootInfo.channels + 4], 0 | 8 << 8
    or      dword [boot_info + BootInfo.flags], HAS_FRAMEBUFFER

    mov     esi, mode_setup
.register:
    mov     edx, MODE_INDEX
    outsw
    mov     edx, MODE_DATA
    outsw
    cmp     esi, mode_setup + mode_setup.bytes
    jb      .register
    mov     eax, 1
endproc

; Read a register of a PCI device's configuration space.
; in:   edi = its address
; out:  eax = its value
leaf pci_read
    changes_only rax, rdx
    mov     edx, PCI_ADDRESS
    mov     eax, edi
    out     dx, eax
    mov     edx, PCI_DATA
    in      eax, dx
endproc
