; What the files of the PC platform share.
;
; Memory, once in long mode; anything else is a page fault
;   0x000A0000      the VGA's window
;   0x00100000      code and tables, then zeroed data and the stacks, in pages of 2 MB
;   0x40000000      a gigabyte that begins with the framebuffer, if there is one
%ifndef PC_INC
%define PC_INC

%include "platform/shared.inc"

; From kernel.ld
public kernel_loaded_end, kernel_end

; The machine: boot.asm, interrupts.asm, clock.asm, serial.asm
public boot, boot_info, map_framebuffer
public gdt_pointer, interrupts_start
public clock_start, timer_interrupt
public serial_start, serial_line

; Input: ps2.asm, keyboard.asm, mouse.asm
public ps2_start, ps2_tell_mouse, ps2_hear_mouse, keyboard_interrupt, mouse_interrupt
public keyboard_decode
public mouse_start, mouse_queue, mouse_read, cursor_x, cursor_y, cursor_visible

; Storage: ata.asm, storage.asm
public ata_find_disk, rescue_if_due, rescue_withdraw

; The screen: screen.asm, palette.asm, font.asm, vga.asm, framebuffer.asm, bochs.asm
public frame, frames_presented, screen_start, cursor_moved, follow_cursor
public entry_colours, entries_used, palette_changed, palette_forget
public palette_reduce, screen_index, screen_colours, find_extremes, darkest_entry, lightest_entry
public font_sheet, font_place
public vga_start, vga_take_palette, vga_show, narrow_frame
public framebuffer_start, framebuffer_take_palette, framebuffer_show
public bochs_start

SCREEN_WIDTH        equ 320
SCREEN_HEIGHT       equ 200
SCREEN_PIXELS       equ SCREEN_WIDTH * SCREEN_HEIGHT
SCREEN_COLOURS      equ 256

GLYPH_WIDTH         equ 6
GLYPH_HEIGHT        equ 8
FIRST_GLYPH         equ ' '
ASCII_GLYPHS        equ 96
GLYPH_COUNT         equ ASCII_GLYPHS + 32
GLYPHS_ACROSS       equ 16                  ; of the sheet in font.asm
SHEET_WIDTH         equ GLYPHS_ACROSS * GLYPH_WIDTH
COLUMNS             equ SCREEN_WIDTH / GLYPH_WIDTH
ROWS                equ SCREEN_HEIGHT / GLYPH_HEIGHT

CODE_SELECTOR       equ 0x08
DATA_SELECTOR       equ 0x10
TASK_SELECTOR       equ 0x18

FRAMEBUFFER_WINDOW  equ 1 << 30
LARGE_PAGE          equ 1 << 21

COM1                equ 0x3F8

PIC_COMMAND         equ 0x20
SECOND_PIC_COMMAND  equ 0xA0
END_OF_INTERRUPT    equ 0x20

; What a Multiboot loader tells the kernel.
struc BootInfo
    .flags:         resd 1
    .low_kib:       resd 1
    .high_kib:      resd 1                  ; of memory from 1 MB up
    .unused:        resb 76
    .framebuffer:   resq 1
    .pitch:         resd 1
    .width:         resd 1
    .height:        resd 1
    .depth:         resb 1                  ; bits in a pixel
    .kind:          resb 1
    .padding:       resb 2
    .channels:      resw 3                  ; red, green, blue: lowest bit, count of bits
endstruc

HAS_FRAMEBUFFER     equ 1 << 12             ; in BootInfo.flags
KIND_RGB            equ 1

%endif
