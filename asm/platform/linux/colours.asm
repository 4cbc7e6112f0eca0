; The terminal's colours: which one stands for an RGB value, and the text that selects it. That text
; is the parameters of an SGR sequence, such as "38;5;196" in ESC [ 38;5;196 m. To "spell" a colour
; is to prepare it.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

SGR_INK             equ 30          ; plus one of the first eight colours
SGR_BRIGHT_INK      equ 90
SGR_EXTENDED_INK    equ 38
SGR_INK_TO_PAPER    equ 10          ; added to any of those three

RGB_HASH_BITS       equ 15          ; room for twice MAX_COLOURS, so a search ends soon

variable colour_depth, 4
variable colours, MAX_COLOURS * Colour_size
variable colour_values, MAX_COLOURS * 4         ; 0xRRGGBB, of those past xterm's
variable colour_by_hash, 2 << RGB_HASH_BITS
variable rgb_colour_count, 4

; Spell xterm's 256 colours. With no colour, spell plain and reverse video instead.
proc init_colours, rbx
    cmp     dword [colour_depth], COLOURS_NONE
    je      .none
    xor     ebx, ebx
.colour:
    mov     edi, ebx
    call    spell_colour
    inc     bl
    jnz     .colour
    return

.none:
    mov     edi, colours + Colour.paper
    mov     word [rdi], "27"                ; plain
    mov     byte [rdi + Spelling.length], 2
    mov     byte [rdi + Colour_size], "7"   ; reversed
    mov     byte [rdi + Colour_size + Spelling.length], 1
endproc

; Spell a colour as ink and as paper.
; in:   edi = colour number
proc spell_colour, rbx
    mov     ebx, edi
    imul    r8d, edi, Colour_size
    add     r8d, colours
    mov     r9d, ebx
    xor     eax, eax
    call    spell_parameters
    add     r8d, Colour.paper
    mov     eax, SGR_INK_TO_PAPER
    call    spell_parameters
endproc

; Write the SGR parameters that select a colour, either as ink or as paper.
; in:   r8 = Spelling * to fill, r9d = colour number, eax = 0 for ink or SGR_INK_TO_PAPER
proc spell_parameters
    keeps   r8, r9
    mov     rdi, r8
    cmp     r9d, FIRST_CUBE_COLOUR
    jae     .extended
    lea     eax, [rax + r9 + SGR_INK]
    cmp     r9d, BRIGHT
    jb      .last
    add     eax, SGR_BRIGHT_INK - SGR_INK - BRIGHT
    jmp     .last

.extended:
    add     eax, SGR_EXTENDED_INK
    call    int_to_ascii
    mov     dword [rdi], ";5;"
    add     rdi, 3
    mov     eax, r9d
    cmp     r9d, XTERM_COLOURS
    jb      .last
    mov     byte [rdi - 2], '2'
    mov     r10d, 2
.channel:
    movzx   eax, byte [colour_values + r9 * 4 + r10]
    dec     r10d
    js      .last
    call    int_to_ascii
    mov     al, ';'
    stosb
    jmp     .channel
.last:
    call    int_to_ascii
    sub     rdi, r8
    mov     [r8 + Spelling.length], rdi
endproc

; Choose the colour that stands for an RGB value at this colour depth. In true colour, a value that
; is not one of xterm's 256 gets a new number, which a hash table remembers.
; in:   edi = 0xRRGGBB
; out:  eax = colour number
proc find_colour, rbx, rbp
    mov     ebx, edi
    and     ebx, 0xFFFFFF
    mov     edi, ebx
    cmp     dword [colour_depth], COLOURS_256
    ja      .few
    call    nearest_xterm_colour
    test    edx, edx                        ; an exact match takes fewer bytes by its number
    jz      .done
    cmp     dword [colour_depth], COLOURS_256
    je      .done

    imul    edx, ebx, GOLDEN_RATIO
    shr     edx, 32 - RGB_HASH_BITS
.probe:
    inc     edx
    and     edx, (1 << RGB_HASH_BITS) - 1
    movzx   ebp, word [colour_by_hash + rdx * 2]
    test    ebp, ebp
    jz      .new
    cmp     ebx, [colour_values + rbp * 4]
    jne     .probe
    mov     eax, ebp
    return

.new:
    mov     ebp, [rgb_colour_count]
    add     ebp, XTERM_COLOURS
    cmp     ebp, MAX_COLOURS
    jae     .done
    inc     dword [rgb_colour_count]
    mov     [colour_by_hash + rdx * 2], bp
    mov     [colour_values + rbp * 4], ebx
    mov     edi, ebp
    call    spell_colour
    mov     eax, ebp
.done:
    return
.few:
    tail_call nearest_basic_colour
endproc after_jump

; Find the nearest colour in xterm's colour cube or among its greys.
; in:   edi = 0xRRGGBB
; out:  eax = colour number, edx = the square of its distance
leaf nearest_xterm_colour, rbx
    alias   cube, r8
    alias   cube_error, r9
    alias   sum, r10
    alias   squares, r11
    alias   channels_left, rbx
    xor     cube.d, cube.d
    xor     cube_error.d, cube_error.d
    xor     sum.d, sum.d
    xor     squares.d, squares.d
    mov     channels_left.d, 3
    shl     edi, 8
.channel:
    rol     edi, 8
    movzx   esi, dil
    add     sum.d, esi
    mov     eax, esi
    imul    eax, eax
    add     squares.d, eax
    imul    cube.d, CUBE_SIDE
    cmp     esi, CUBE_LEVEL(1) / 2
    jbe     .level
    mov     ecx, 1
.climb:
    movzx   edx, byte [cube_levels + rcx]
    inc     ecx
    mov     eax, esi
    sub     eax, edx
    cmp     eax, CUBE_STEP / 2
    jg      .climb
    lea     cube.d, [cube + rcx - 1]
    imul    eax, eax
.level:
    add     cube_error.d, eax
    dec     channels_left.d
    jnz     .channel

    lea     eax, [sum - 3 * DARKEST_GREY + 3 * GREY_STEP / 2]
    xor     edx, edx
    test    eax, eax
    cmovs   eax, edx
    mov     ecx, 3 * GREY_STEP
    div     ecx
    mov     ecx, GREYS - 1
    cmp     eax, ecx
    cmova   eax, ecx
    imul    ecx, eax, GREY_STEP             ; the error is squares + grey (3 grey - 2 sum)
    add     ecx, DARKEST_GREY
    lea     edx, [rcx * 3]
    sub     edx, sum.d
    sub     edx, sum.d
    imul    edx, ecx
    add     edx, squares.d
    add     eax, FIRST_GREY
    add     cube.d, FIRST_CUBE_COLOUR
    cmp     cube_error.d, edx
    cmovbe  eax, cube.d
    cmovbe  edx, cube_error.d
endproc
