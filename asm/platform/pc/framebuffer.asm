; A linear framebuffer, from the loader or from bochs.asm, in true colour. The picture is
; enlarged by a whole number and centred. Pixels may be of two, three or four bytes.
%include "platform/pc/pc.inc"

MAX_SCALE           equ 16

variable framebuffer_corner, 8              ; the address of the picture's top left pixel
variable framebuffer_scale, 4
variable pixel_bytes, 4
variable pixel_values, PALETTE_ENTRIES * 4
variable enlarged_row, SCREEN_WIDTH * MAX_SCALE * 4

; Choose the scale and the place of the picture.
; in:   rdi = where the framebuffer is mapped
; out:  eax = 1 if the loader left a framebuffer that the picture fits
leaf framebuffer_measure
    keeps   rdi
    alias   scale, rsi
    test    dword [boot_info + BootInfo.flags], HAS_FRAMEBUFFER
    jz      .none
    cmp     byte [boot_info + BootInfo.kind], KIND_RGB
    jne     .none
    movzx   r8d, byte [boot_info + BootInfo.depth]
    add     r8d, 7
    shr     r8d, 3
    mov     [pixel_bytes], r8d

    mov     scale.d, MAX_SCALE + 1
.shrink:
    dec     scale.d
    jz      .none
    imul    eax, scale.d, -SCREEN_WIDTH
    add     eax, [boot_info + BootInfo.width]
    js      .shrink
    imul    edx, scale.d, -SCREEN_HEIGHT
    add     edx, [boot_info + BootInfo.height]
    js      .shrink
    mov     [framebuffer_scale], scale.d

    shr     eax, 1
    imul    eax, r8d
    shr     edx, 1
    imul    edx, [boot_info + BootInfo.pitch]
    add     eax, edx
    add     rax, rdi
    mov     [framebuffer_corner], rax
    mov     eax, 1
    return
.none:
    xor     eax, eax
endproc

; Take over the framebuffer, if there is one, and blank it.
; out:  eax = 1 if there is
proc framebuffer_start
    mov     edi, [boot_info + BootInfo.framebuffer]
    and     edi, LARGE_PAGE - 1
    add     edi, FRAMEBUFFER_WINDOW
    call    framebuffer_measure
    test    eax, eax
    jz      .done
    call    map_framebuffer
    mov     ecx, [boot_info + BootInfo.pitch]
    imul    ecx, [boot_info + BootInfo.height]
    shr     ecx, 2
    xor     eax, eax
    rep stosd
    inc     eax
.done:
endproc

; Convert each entry of the palette to the framebuffer's pixel format.
proc framebuffer_take_palette, rbx
    alias   entry, rbx
    mov     entry.d, PALETTE_ENTRIES - 1
.entry:
    mov     edi, entry.d
    mov     esi, [entry_colours + entry * 4]
    call    set_pixel_value
    dec     entry.d
    jns     .entry
endproc

; Pack a colour's channels as boot_info describes them, and store that in pixel_values.
; in:   edi = index, esi = 0xRRGGBB
leaf set_pixel_value
    alias   value, r8
    xor     value.d, value.d
    mov     edx, 2
.channel:
    movzx   eax, sil
    shr     esi, 8
    mov     cl, [boot_info + BootInfo.channels + rdx * 2 + 1]
    shl     eax, cl
    shr     eax, 8
    mov     cl, [boot_info + BootInfo.channels + rdx * 2]
    shl     eax, cl
    or      value.d, eax
    dec     edx
    jns     .channel
    mov     edi, edi
    mov     [pixel_values + rdi * 4], value.d
endproc

; Put `frame` on the screen. Each row is widened once, and then copied as often as the scale says.
leaf framebuffer_show, rbx, rbp
    alias   source, rbx
    alias   line, rbp
    alias   rows_left, r8
    alias   step, r9
    alias   scale, r10
    alias   pitch, r11
    mov     source.d, frame
    mov     line, [framebuffer_corner]
    mov     rows_left.d, SCREEN_HEIGHT
    mov     step.d, [pixel_bytes]
    mov     scale.d, [framebuffer_scale]
    mov     pitch.d, [boot_info + BootInfo.pitch]
.row:
    mov     edi, enlarged_row
    mov     edx, SCREEN_WIDTH
.pixel:
    movzx   eax, word [source]
    add     source, 2
    mov     eax, [pixel_values + rax * 4]
    mov     ecx, scale.d
.widen:
    ; If a pixel is under 4 bytes, the next overwrites the rest.
    mov     [rdi], eax
    add     rdi, step
    dec     ecx
    jnz     .widen
    dec     edx
    jnz     .pixel

    mov     eax, edi
    sub     eax, enlarged_row
    shr     eax, 3
    mov     edx, scale.d
.repeat:
    mov     esi, enlarged_row
    mov     rdi, line
    mov     ecx, eax
    rep movsq
    add     line, pitch
    dec     edx
    jnz     .repeat
    dec     rows_left.d
    jnz     .row
endproc
