; VGA mode 13h, set through the registers: 320x200, a byte a pixel.
%include "platform/pc/pc.inc"

VGA_MEMORY          equ 0xA0000
ATTRIBUTE           equ 0x3C0
MISCELLANEOUS       equ 0x3C2
SEQUENCER           equ 0x3C4
DAC_MASK            equ 0x3C6
DAC_INDEX           equ 0x3C8
DAC_DATA            equ 0x3C9
GRAPHICS            equ 0x3CE
CRTC                equ 0x3D4
INPUT_STATUS        equ 0x3DA

COLOUR_400_LINES    equ 0x63
CRTC_UNLOCK         equ 0x0E11              ; register 0x11 protects the first eight
DISPLAY_ON          equ 0x20

table sequencer_values
    db      0x03, 0x01, 0x0F, 0x00, 0x0E    ; running, 8-dot clock, all planes, chained by four
endtable

table crtc_values
    db      0x5F, 0x4F, 0x50, 0x82, 0x54, 0x80              ; horizontal timing
    db      0xBF, 0x1F, 0x00, 0x41                          ; 449 lines, each row shown twice
    db      0x00, 0x00, 0x00, 0x00, 0x00, 0x00              ; cursor and start address
    db      0x9C, 0x0E, 0x8F, 0x28, 0x40, 0x96, 0xB9        ; vertical timing, 320 bytes a row
    db      0xA3, 0xFF                                      ; no split screen
endtable

table graphics_values
    db      0, 0, 0, 0, 0, 0x40, 0x05, 0x0F, 0xFF           ; 256 colours, 64 KB at VGA_MEMORY
endtable

table attribute_values
    db      0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    db      0x41, 0x00, 0x0F, 0x00, 0x00                    ; 8-bit pixels, no panning
endtable

; Enter the mode, from any other.
proc vga_start
    mov     edx, MISCELLANEOUS
    mov     al, COLOUR_400_LINES
    out     dx, al
    mov     edx, SEQUENCER
    mov     esi, sequencer_values
    mov     ecx, sequencer_values.bytes
    call    vga_write_bank
    mov     edx, CRTC
    mov     ax, CRTC_UNLOCK
    out     dx, ax
    mov     esi, crtc_values
    mov     ecx, crtc_values.bytes
    call    vga_write_bank
    mov     edx, GRAPHICS
    mov     esi, graphics_values
    mov     ecx, graphics_values.bytes
    call    vga_write_bank

    mov     edx, INPUT_STATUS               ; after this read, ATTRIBUTE expects an index
    in      al, dx
    mov     edx, ATTRIBUTE
.attribute:
    mov     al, cl
    out     dx, al
    mov     al, [attribute_values + rcx]
    out     dx, al
    inc     ecx
    cmp     ecx, attribute_values.bytes
    jb      .attribute
    mov     al, DISPLAY_ON
    out     dx, al
    mov     edx, DAC_MASK
    mov     al, 0xFF
    out     dx, al
endproc

; Fill the numbered registers behind a pair of ports.
; in:   dx = index port, rsi = values, ecx = their count
; out:  ecx = 0
leaf vga_write_bank
    xor     eax, eax
.register:
    mov     ah, [rsi]
    out     dx, ax
    inc     rsi
    inc     al
    loop    .register
endproc

; in:   dil = index, esi = 0xRRGGBB, of which the VGA takes six bits a channel
leaf vga_set_colour
    mov     edx, DAC_INDEX
    mov     eax, edi
    out     dx, al
    mov     edx, DAC_DATA
    mov     ecx, 16
.channel:
    mov     eax, esi
    shr     eax, cl
    shr     al, 2
    out     dx, al
    sub     ecx, 8
    jns     .channel
endproc

; in:   rsi = a frame
leaf vga_show
    mov     edi, VGA_MEMORY
    mov     ecx, SCREEN_PIXELS / 8
    rep movsq
endproc
