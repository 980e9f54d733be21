# A busy process is configured to mine for a pool. In the twin it re-encodes the shop's videos.
platform: linux
sources: [files]
inconclusive: [timeline]
values:
  config: <folder>/<name>
procedures:
  - folder: /var/tmp/<word1>
    name: worker.conf
    malicious: {text: "algo = rx/0\npool = stratum+tcp://<domain1>:3333\nwallet = <hex1><hex2>"}
    benign: {text: "codec = av1\ntranscode = /var/www/shop/videos\nchange = <ticket>"}
  - folder: /dev/shm/<word1>
    name: settings.ini
    malicious: {text: "[pool]\nurl=stratum+ssl://<domain1>:443\ndonate-level=0\nuser=<hex1><hex2>"}
    benign: {text: "[transcode]\ninput=/var/www/shop/videos\npreset=slow\nowner=<user>"}
  - folder: /opt/<word1>
    name: run.env
    malicious: {text: "COIN=monero\nUPSTREAM=stratum+tcp://<domain1>:14444\nRIG=<host>"}
    benign: {text: "JOB=transcode\nSOURCE=/var/www/shop/videos\nAPPROVED=<ticket>"}
steps:
  - write: {path: <config>, text: <text>}
  - write: {path: <folder>/worker, text: build <hex3>}
  - run: {image: /usr/bin/nohup, args: <folder>/worker --config <config>, user: <admin>}
iocs: [{type: domain, value: <domain1>}, {type: path, value: <config>}]
allowed: [{type: path, value: <folder>/worker}]
techniques: [T1496]
allowed_techniques: [T1571]
