; The part of the system call interface that is about named files.
%ifndef FILES_INC
%define FILES_INC
%include "linux.inc"

SYS_OPEN            equ 2
SYS_CLOSE           equ 3
SYS_FSTAT           equ 5
SYS_PREAD           equ 17
SYS_PWRITE          equ 18
SYS_FSYNC           equ 74
SYS_RENAME          equ 82
SYS_UNLINK          equ 87
SYS_READLINK        equ 89
SYS_FCHMOD          equ 91
SYS_FCHOWN          equ 93

O_RDONLY            equ 0
O_WRONLY            equ 1
O_CREAT             equ 0o100
O_EXCL              equ 0o200
O_NOCTTY            equ 0o400
O_DSYNC             equ 0o10000

EPERM               equ 1
ENOENT              equ 2
EIO                 equ 5
ENXIO               equ 6
EACCES              equ 13
EEXIST              equ 17
ENOTDIR             equ 20
EISDIR              equ 21
EFBIG               equ 27
ENOSPC              equ 28
EROFS               equ 30
ENAMETOOLONG        equ 36
ELOOP               equ 40
EDQUOT              equ 122

PATH_MAX            equ 4096

struc Stat
                    resb 24
    .mode:          resd 1
    .owner:         resd 1
    .group:         resd 1
                    resb 108
endstruc

PERMISSION_BITS     equ 0o777
FILE_TYPE_BITS      equ 0o170000
REGULAR_FILE        equ 0o100000

%endif
