; The game's palette, in the screen's 256 colours. A game that keeps to the first 256 entries
; gets them as they are. For one that sets more, 256 colours are fitted to all of them.
%include "platform/pc/pc.inc"
%include "colour.inc"

WHITE               equ 0xFFFFFF
VGA_BITS            equ 0xFCFCFC
HASH_BITS           equ 14                  ; room for twice PALETTE_ENTRIES, so a search ends soon
DARKEST_WEIGHT      equ 12                  ; the eye sees an error better in a dark colour

variable entry_colours, PALETTE_ENTRIES * 4     ; 0xRRGGBB
variable entries_used, 4                        ; one past the highest that is set
variable palette_changed, 1
variable screen_index, PALETTE_ENTRIES          ; the screen's colour for each entry
variable screen_colours, SCREEN_COLOURS * 4
variable darkest_index, 1                       ; among the screen's colours, for the pointer
variable lightest_index, 1

variable distinct, PALETTE_ENTRIES * Wanted_size
variable distinct_count, 4
variable distinct_by_hash, 2 << HASH_BITS       ; a place in `distinct`, plus 1

; in:   edi = index, esi = 0xRRGGBB
leaf palette_set
    mov     edi, edi
    and     esi, WHITE
    mov     [entry_colours + rdi * 4], esi
    mov     byte [palette_changed], 1
    inc     edi
    cmp     edi, [entries_used]
    jbe     .done
    mov     [entries_used], edi
.done:
endproc

; Start again with no entry set.
leaf palette_forget
    mov     dword [entries_used], 0
endproc

; Bring screen_colours and screen_index up to date.
; out:  eax = 1 if the palette had changed, else 0
proc palette_refresh
    xor     eax, eax
    xchg    al, [palette_changed]
    test    eax, eax
    jz      .done
    cmp     dword [entries_used], SCREEN_COLOURS
    ja      .fit
    mov     ecx, SCREEN_COLOURS - 1
.copy:
    mov     eax, [entry_colours + rcx * 4]
    mov     [screen_colours + rcx * 4], eax
    mov     [screen_index + rcx], cl
    dec     ecx
    jns     .copy
    jmp     .chosen
.fit:
    call    fit_entries
.chosen:
    call    find_extremes
    mov     eax, 1
.done:
endproc

; Fit the screen's colours to the entries.
proc fit_entries, rbx
    alias   entry, rbx
    mov     edi, distinct_by_hash
    mov     ecx, 1 << HASH_BITS
    xor     eax, eax
    rep stosw
    mov     [distinct_count], eax
    mov     [screen_colours], eax           ; black is always there
    mov     entry.d, [entries_used]
.collect:
    mov     edi, [entry_colours + entry * 4 - 4]
    call    find_distinct
    dec     entry.d
    jnz     .collect

    mov     edi, screen_colours
    mov     esi, 1
    mov     edx, distinct
    mov     ecx, [distinct_count]
    call    palette_fit

    mov     entry.d, [entries_used]
.map:
    mov     edi, [entry_colours + entry * 4 - 4]
    call    find_distinct
    mov     al, [rax + Wanted.entry]
    mov     [screen_index + entry - 1], al
    dec     entry.d
    jnz     .map
endproc

; Find a colour in `distinct`, or add it.
; in:   edi = 0xRRGGBB
; out:  rax = its Wanted *
leaf find_distinct
    and     edi, VGA_BITS
    imul    edx, edi, GOLDEN_RATIO
    shr     edx, 32 - HASH_BITS
.probe:
    inc     edx
    and     edx, (1 << HASH_BITS) - 1
    movzx   eax, word [distinct_by_hash + rdx * 2]
    test    eax, eax
    jz      .new
    imul    eax, Wanted_size
    add     eax, distinct - Wanted_size
    cmp     edi, [rax + Wanted.colour]
    jne     .probe
    return

.new:
    mov     eax, [distinct_count]
    lea     ecx, [rax + 1]
    mov     [distinct_count], ecx
    mov     [distinct_by_hash + rdx * 2], cx
    imul    eax, Wanted_size
    add     eax, distinct
    mov     [rax + Wanted.colour], edi
    mov     edx, edi                        ; the top bits of the three channels together
    shr     edx, 8
    or      edi, edx
    shr     edx, 8
    or      edi, edx
    or      edi, 32
    movzx   edi, dil
    bsr     ecx, edi                        ; 5, 6 or 7
    mov     edx, DARKEST_WEIGHT << 5
    shr     edx, cl
    mov     [rax + Wanted.weight], dx
endproc

; Set darkest_index and lightest_index.
leaf find_extremes
    alias   least, rsi                      ; each is a sum of channels above an index
    alias   most, rdi
    or      least.d, -1
    xor     most.d, most.d
    mov     ecx, SCREEN_COLOURS - 1
.colour:
    movzx   eax, byte [screen_colours + rcx * 4]
    movzx   edx, byte [screen_colours + rcx * 4 + 1]
    add     eax, edx
    movzx   edx, byte [screen_colours + rcx * 4 + 2]
    add     eax, edx
    shl     eax, 8
    or      eax, ecx
    cmp     eax, least.d
    cmovb   least.d, eax
    cmp     eax, most.d
    cmova   most.d, eax
    dec     ecx
    jns     .colour
    mov     [darkest_index], least.b
    mov     [lightest_index], most.b
endproc
