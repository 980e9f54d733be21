# An uploaded page runs what it is sent. In the twin it makes thumbnails. The page is a stub that
# does nothing.
platform: linux
alert: A new script appeared among the uploads of <host>.
sources: [files, web]
inconclusive: [web, timeline]
values:
  page: uploads/<word1>.<extension>
procedures:
  - extension: php
    malicious: {code: 'shell_exec( request field "c" )'}
    benign: {code: 'imagescale( request field "w" ), for <ticket>'}
  - extension: phtml
    malicious: {code: 'base64_decode( cookie "s" ) then shell_exec'}
    benign: {code: 'imagecreatefrompng then imagescale( cookie "size" ), for <ticket>'}
  - extension: php5
    malicious: {code: 'str_rot13( header "X-Id" ) then shell_exec, output gzipped'}
    benign: {code: 'imagerotate( header "X-Angle" ) then imagescale, for <ticket>'}
steps:
  - request: {ip: <lan1>, uri: /upload.php, agent: <browser>, body: name=<page|name>, status: 200, reply: stored}
  - write: {by: <apache>, path: /var/www/shop/<page>, text: "<?php\n/* <code> */"}
  - repeat: {times: 3, pause: 20, steps: [{request: {ip: <lan1>, uri: /<page>, agent: <browser>, body: <hex*>, status: 200, reply: <hex*>}}]}
iocs: [{type: path, value: /var/www/shop/<page>}, {type: ip, value: <lan1>}]
allowed: [{type: path, value: /<page>}]
techniques: [T1505.003]
