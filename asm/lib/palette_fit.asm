; Choosing 256 colours to stand for many more.
%include "lib.inc"
%include "colour.inc"

; Fill a palette. Each new entry is the wanted colour that is worst served so far.
; in:   rdi = the palette, esi = how many of its first entries are set already, at least 1;
;       rdx = Wanted *, ecx = their count. Each gets its nearest entry.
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
    mov     [entries + entry * 4], eax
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

; Give a new entry to every wanted colour that it serves better.
; in:   edi = the entry, eax = its 0xRRGGBB, rsi = the first Wanted, rdx = past the last
; out:  eax = the first of the colours that are now worst served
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
    add     eax, eax                        ; the eye is keenest for green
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
