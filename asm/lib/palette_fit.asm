; Colour quantisation: choosing a palette of 256 colours to stand for many more.
%include "lib.inc"
%include "colour.inc"

; Fill a palette for a list of wanted colours, and give each of those its nearest entry. Each new
; entry is the wanted colour that has the largest error so far.
; in:   rdi = the palette (FITTED_COLOURS dwords); esi = how many of its first entries are already
;       set, at least 1; rdx = array of Wanted, ecx = its length
proc palette_fit, rbx, rbp, r12, r13, r14
    alias   entry, rbx
    alias   entries, rbp
    alias   given, r12
    alias   first, r13
    alias   end, r14
    mov     entries, rdi
    mov     given.d, esi
    mov     first, rdx
    imul    end.d, ecx, Wanted_size
    add     end, first
.forget:
    mov     dword [rdx + Wanted.error], -1
    add     rdx, Wanted_size
    cmp     rdx, end
    jb      .forget

    xor     entry.d, entry.d
.entry:
    cmp     entry.d, given.d
    jb      .offer
    mov     [entries + entry * 4], eax      ; the worst colour, from the last offer_entry
.offer:
    mov     edi, entry.d
    mov     eax, [entries + entry * 4]
    mov     rsi, first
    mov     rdx, end
    call    offer_entry
    inc     entry.d
    cmp     entry.d, FITTED_COLOURS
    jb      .entry
endproc

; Assign a new palette entry to every wanted colour that is nearer to it than to its present one.
; in:   edi = the entry, eax = its 0xRRGGBB, rsi = the first Wanted, rdx = past the last
; out:  eax = the colour that now has the largest error; of equals, the first
leaf offer_entry, rbx
    alias   red, r8
    alias   green, r9
    alias   blue, r10
    alias   worst, r11
    alias   error, rbx
    movzx   blue.d, al
    shr     eax, 8
    movzx   green.d, al
    shr     eax, 8
    movzx   red.d, al
    mov     worst, rsi
.colour:
    mov     error.d, [rsi + Wanted.error]
    movzx   eax, byte [rsi + Wanted.colour + 1]
    sub     eax, green.d
    imul    eax, eax
    add     eax, eax                        ; green counts double: the eye is most sensitive to it
    movzx   ecx, byte [rsi + Wanted.colour + 2]
    sub     ecx, red.d
    imul    ecx, ecx
    add     eax, ecx
    movzx   ecx, byte [rsi + Wanted.colour]
    sub     ecx, blue.d
    imul    ecx, ecx
    add     eax, ecx
    movzx   ecx, word [rsi + Wanted.weight]
    imul    eax, ecx
    cmp     eax, error.d
    jae     .rank
    mov     error.d, eax
    mov     [rsi + Wanted.error], eax
    mov     [rsi + Wanted.entry], di
.rank:
    cmp     error.d, [worst + Wanted.error]
    cmova   worst, rsi
    add     rsi, Wanted_size
    cmp     rsi, rdx
    jb      .colour
    mov     eax, [worst + Wanted.colour]
endproc
