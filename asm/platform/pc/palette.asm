; The game's palette, and its reduction to the VGA's 256 colours. A game that uses only the first
; 256 entries gets them as they are. For one that sets more, 256 colours are fitted to all of them.
%include "platform/pc/pc.inc"
%include "colour.inc"

WHITE               equ 0xFFFFFF
HASH_BITS           equ 14                  ; room for twice PALETTE_ENTRIES, so a search ends soon
DARKEST_WEIGHT      equ 12                  ; the eye sees an error better in a dark colour
GREY_WEIGHT         equ 60                  ; and best of all in a grey, where it shows as a tint

variable entry_colours, PALETTE_ENTRIES * 4     ; 0xRRGGBB
variable entries_used, 4                        ; one past the highest that is set
variable palette_changed, 1
variable screen_index, PALETTE_ENTRIES          ; the screen's colour for each entry
variable screen_colours, SCREEN_COLOURS * 4
variable darkest_entry, 2                       ; for the pointer
variable lightest_entry, 2

variable distinct_count, 4

; Fitting comes before a frame is put together, so its tables borrow the memory of the two frames.
%define distinct frame                          ; a Wanted for each different colour
%define distinct_by_hash narrow_frame           ; words: a place in `distinct`, plus 1
%if PALETTE_ENTRIES * Wanted_size > SCREEN_PIXELS * 2 || 2 << HASH_BITS > SCREEN_PIXELS
    %error the tables do not fit in the frames
%endif

; Set a palette entry. The screen takes it at the next frame.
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
leaf palette_reduce
    cmp     dword [entries_used], SCREEN_COLOURS
    ja      fit_entries
    mov     ecx, SCREEN_COLOURS - 1
.copy:
    mov     eax, [entry_colours + rcx * 4]
    mov     [screen_colours + rcx * 4], eax
    mov     [screen_index + rcx], cl
    dec     ecx
    jns     .copy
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

; Find a colour in `distinct` through a hash table, or add it there with its weight.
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
    mov     edx, edi
    shr     edx, 8
    xor     edx, edi
    xor     esi, esi
    test    dx, dx                          ; 0 if its three channels are equal
    jnz     .coloured
    mov     esi, GREY_WEIGHT
.coloured:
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
    add     edx, esi
    mov     [rax + Wanted.weight], dx
endproc

; Set darkest_entry and lightest_entry, which the mouse's arrow is drawn in.
leaf find_extremes
    alias   least, rsi                      ; each holds (red + green + blue) << 16 | index
    alias   most, rdi
    or      least.d, -1
    xor     most.d, most.d
    mov     ecx, [entries_used]
    dec     ecx
.colour:
    movzx   eax, byte [entry_colours + rcx * 4]
    movzx   edx, byte [entry_colours + rcx * 4 + 1]
    add     eax, edx
    movzx   edx, byte [entry_colours + rcx * 4 + 2]
    add     eax, edx
    shl     eax, 16
    or      eax, ecx
    cmp     eax, least.d
    cmovb   least.d, eax
    cmp     eax, most.d
    cmova   most.d, eax
    dec     ecx
    jns     .colour
    mov     [darkest_entry], least.w
    mov     [lightest_entry], most.w
endproc
