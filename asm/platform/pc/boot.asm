; The kernel's entry. A Multiboot loader, such as GRUB or QEMU's -kernel, starts it in 32-bit mode.
; It builds page tables, switches to 64-bit (long) mode, and calls game_main.
%include "platform/pc/pc.inc"

HEADER_MAGIC        equ 0x1BADB002
WANT_MEMORY_SIZE    equ 1 << 1
GIVES_ADDRESSES     equ 1 << 16             ; loaders refuse a 64-bit ELF file without this
HEADER_FLAGS        equ WANT_MEMORY_SIZE | GIVES_ADDRESSES

EFLAGS_ID           equ 1 << 21             ; can be changed only where CPUID exists
CPUID_EXTENDED      equ 0x80000000
CPUID_FEATURES      equ 0x80000001
LONG_MODE_BIT       equ 29

CR0_PAGING          equ 1 << 31
CR4_PAE             equ 1 << 5
MSR_EFER            equ 0xC0000080
EFER_LONG_MODE      equ 1 << 8
MSR_PAT             equ 0x277
WRITE_COMBINING     equ 1

PAGE                equ 4096
PAGE_ENTRIES        equ 512
PAGE_WRITABLE       equ 0b11                ; and present
PAGE_PAT_1          equ 1 << 3              ; use entry 1 of the page attribute table
PAGE_LARGE          equ 1 << 7

TEXT_SCREEN         equ 0xB8000
TEXT_CELLS          equ 80 * 25
WHITE_ON_RED        equ 0x4F
STACK_BYTES         equ 16384

section .multiboot progbits alloc noexec align=4
header:
    dd      HEADER_MAGIC, HEADER_FLAGS, -(HEADER_MAGIC + HEADER_FLAGS)
    dd      header, header, kernel_loaded_end, kernel_end, boot

; The page tables: the top level (PML4), the one with an entry for each gigabyte (PDPT), and two
; directories of 2 MB pages.
section .pages nobits alloc write align=PAGE
top_table:          resb PAGE
gigabyte_table:     resb PAGE
kernel_pages:       resb PAGE
framebuffer_pages:  resb PAGE
stack:              resb STACK_BYTES

variable boot_info, BootInfo_size

string old_cpu_message, "This is a 32-bit CPU. The game needs a 64-bit (x86-64) one."
string low_memory_message, "There is too little memory. 32 MB is plenty."

bits 32

; Check the machine, turn on paging, and run the game. GDB ends a backtrace at this routine.
; in:   ebx = BootInfo *; no stack, interrupts off
leaf boot
    cld
    mov     esi, low_memory_message
    mov     eax, kernel_end
    sub     eax, header
    shr     eax, 10
    cmp     [ebx + BootInfo.high_kib], eax
    jbe     boot_refuse

    mov     esp, stack + STACK_BYTES
    mov     esi, ebx
    mov     edi, boot_info
    mov     ecx, BootInfo_size
    rep movsb

    mov     esi, old_cpu_message
    call    has_long_mode
    jnc     boot_refuse
    call    map_memory

    mov     eax, top_table
    mov     cr3, eax
    mov     eax, CR4_PAE
    mov     cr4, eax
    mov     ecx, MSR_EFER
    rdmsr
    or      eax, EFER_LONG_MODE
    wrmsr
    mov     eax, cr0
    or      eax, CR0_PAGING
    mov     cr0, eax
    lgdt    [gdt_pointer]
    jmp     CODE_SELECTOR:.long_mode

bits 64
.long_mode:
    mov     eax, DATA_SELECTOR
    mov     ds, eax
    mov     es, eax
    mov     ss, eax
    mov     esp, stack + STACK_BYTES
    call    serial_start
    call    interrupts_start
    xor     edi, edi
    xor     esi, esi
    call    game_main
endproc never_returns

bits 32

; Ask CPUID, if the CPU has that instruction, whether it supports long mode.
; out:  CF set if it does
leaf has_long_mode
    changes_only rax, rbx, rcx, rdx
    pushfd
    pushfd
    xor     dword [esp], EFLAGS_ID
    popfd
    pushfd
    pop     eax
    pop     edx
    cmp     eax, edx
    je      .no
    mov     eax, CPUID_EXTENDED
    cpuid
    cmp     eax, CPUID_FEATURES
    jb      .no
    mov     eax, CPUID_FEATURES
    cpuid
    bt      edx, LONG_MODE_BIT
    return
.no:
    clc
endproc

; Map the kernel's memory at its own addresses, as pc.inc shows. The framebuffer is mapped later.
leaf map_memory
    mov     dword [top_table], gigabyte_table + PAGE_WRITABLE
    mov     dword [gigabyte_table], kernel_pages + PAGE_WRITABLE
    mov     eax, PAGE_LARGE | PAGE_WRITABLE
    mov     edx, kernel_pages
.kernel_page:
    mov     [edx], eax
    add     edx, 8
    add     eax, LARGE_PAGE
    cmp     eax, kernel_end + PAGE_LARGE + PAGE_WRITABLE
    jb      .kernel_page
endproc

; Show a message on the BIOS's text screen, and halt. It needs no stack.
; in:   esi = string
leaf boot_refuse
    mov     edi, TEXT_SCREEN
    mov     ecx, TEXT_CELLS
    mov     ax, WHITE_ON_RED << 8 | ' '
    rep stosw
    mov     edi, TEXT_SCREEN
.character:
    lodsb
    stosw
    test    al, al
    jnz     .character
.stop:
    hlt
    jmp     .stop
endproc never_returns

bits 64

; Map the gigabyte that begins with boot_info's framebuffer at FRAMEBUFFER_WINDOW.
leaf map_framebuffer
    changes_only rax, rcx, rdx
    mov     ecx, MSR_PAT                    ; write-combining: uncached writes would be too slow
    rdmsr
    mov     ah, WRITE_COMBINING
    wrmsr
    mov     rax, [boot_info + BootInfo.framebuffer]
    and     rax, -LARGE_PAGE
    or      rax, PAGE_LARGE | PAGE_PAT_1 | PAGE_WRITABLE
    xor     ecx, ecx
.page:
    mov     [framebuffer_pages + rcx * 8], rax
    add     rax, LARGE_PAGE
    inc     ecx
    cmp     ecx, PAGE_ENTRIES
    jb      .page
    mov     dword [gigabyte_table + 8], framebuffer_pages + PAGE_WRITABLE
endproc
