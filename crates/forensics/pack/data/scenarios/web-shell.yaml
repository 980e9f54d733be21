# An uploaded page runs what it is sent. In the twin a developer's makes thumbnails.
# The page is a stub that does nothing.
platform: linux
sources: [files, web]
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
  - malicious: [{request: {ip: <lan1>, uri: /upload.php, agent: <browser>, body: name=<page|name>, status: 200, reply: stored}}]
    benign: [{logon: {user: <user>, ip: <lan1>, method: publickey}}, {run: {image: /usr/bin/git, args: pull --ff-only}}]
  - write: {by: <apache>, path: /var/www/shop/<page>, text: "<?php\n/* <code> */"}
  - repeat: {times: 3, pause: 20, steps: [{request: {ip: <lan1>, uri: /<page>, agent: <browser>, body: <hex*>, status: 200, reply: <hex*>}}]}
iocs: [{type: path, value: /var/www/shop/<page>}, {type: ip, value: <lan1>}]
allowed: [{type: path, value: /<page>}]
techniques: [T1505.003]
allowed_techniques: [T1190]
