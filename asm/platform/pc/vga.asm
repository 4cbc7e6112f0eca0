; VGA mode 13h: 320x200 pixels of one byte each. It is set through the VGA's registers, since the
; BIOS cannot be called from long mode.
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

; Built here, then copied: video memory is slow for single bytes.
variable narrow_frame, SCREEN_PIXELS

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

; Enter mode 13h, from any other.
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

; Write a group of registers that are reached through an index port and the data port after it.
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

; Choose the 256 colours for the palette, and set them.
proc vga_take_palette, rbx
    alias   index, rbx
    call    palette_reduce
    mov     index.d, SCREEN_COLOURS - 1
.colour:
    mov     edi, index.d
    mov     esi, [screen_colours + index * 4]
    call    vga_set_colour
    dec     index.d
    jns     .colour
endproc

; Set one of the VGA's 256 colours.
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

; Put `frame` on the screen.
proc vga_show
    call    frame_narrow
    mov     esi, narrow_frame
    mov     edi, VGA_MEMORY
    mov     ecx, SCREEN_PIXELS / 8
    rep movsq
endproc

; Fill narrow_frame with the VGA's one-byte colour for each two-byte pixel of `frame`.
leaf frame_narrow
    cmp     dword [entries_used], SCREEN_COLOURS
    jbe     .narrow
    mov     ecx, SCREEN_PIXELS / 4 - 1
.look_up_four:
%assign pixel 0
%rep 4
    movzx   eax, word [frame + rcx * 8 + pixel * 2]
    mov     al, [screen_index + rax]
    mov     [narrow_frame + rcx * 4 + pixel], al
    %assign pixel pixel + 1
%endrep
%undef pixel
    dec     ecx
    jns     .look_up_four
    return

.narrow:                                    ; each index is its own colour
    mov     ecx, SCREEN_PIXELS / 4 - 1
.four:
    imul    rax, [frame + rcx * 8], 0x101  ; copy each low byte up, next to the following pixel's
    shr     rax, 8
    mov     [narrow_frame + rcx * 4], ax
    shr     rax, 32
    mov     [narrow_frame + rcx * 4 + 2], ax
    dec     ecx
    jns     .four
endproc
