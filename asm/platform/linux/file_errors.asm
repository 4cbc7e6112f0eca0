; The failures of files.asm, in words.
%include "platform/linux/parts.inc"
%include "platform/linux/files.inc"

; Each is an errno and its text. The last stands for all others.
table error_texts
    db      ENOENT, "no such file or folder", 0
    db      EACCES, "permission denied", 0
    db      EPERM, "not permitted", 0
    db      ENOSPC, "the disk is full", 0
    db      EDQUOT, "the disk quota is used up", 0
    db      EFBIG, "over the limit on file size", 0
    db      EROFS, "the disk is read-only", 0
    db      EISDIR, "this is a folder", 0
    db      ENOTDIR, "part of the path is not a folder", 0
    db      ENXIO, "not an ordinary file", 0
    db      ELOOP, "too many symbolic links", 0
    db      ENAMETOOLONG, "the name is too long", 0
    db      EIO, "input/output error", 0
    db      0, "system error ", 0
endtable

; Say what went wrong, in at most 40 bytes.
; in:   rdi = destination, eax = -errno
; out:  rdi = at the zero byte after the text
proc storage_error_append
    neg     eax
    mov     edx, eax
    mov     r8, rdi
    mov     esi, error_texts
.entry:
    mov     cl, [rsi]
    inc     esi
    mov     rdi, r8
    call    string_append
    cmp     cl, dl
    je      .done
    test    cl, cl
    jnz     .entry
    mov     eax, edx
    call    int_to_ascii
    mov     byte [rdi], 0
.done:
endproc
