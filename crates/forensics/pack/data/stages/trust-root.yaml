# A root certificate is installed.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Make the machine trust the test lab's own certificate authority
  - Import the root certificate that comes with the new web filter
  - The staging site gives TLS warnings, so install its issuer as trusted
  - Add the CA of the card terminal to the machine store
terms:
  - <product> gives TLS warnings, so install its issuer as trusted
  - Make the machine trust the certificate authority of <product>
  - Import the root certificate of <product>
values:
  cmdlet: 'Import-Certificate -FilePath <file> -CertStoreLocation Cert:\LocalMachine\Root'
  product: <word1|title> Gateway
  digest: <hex1|upper><hex2|upper><short_one|upper>
  other_digest: <hex4|upper><hex5|upper><short_two|upper>
  short_one: <hex3|short>
  short_two: <hex6|short>
  file: C:\Windows\Temp\<word1>-root.cer
procedures:
  - {tool: <system32>\certutil.exe, args: -addstore -f Root <file>}
  - {tool: <powershell>, args: -c Import-Certificate <file> -CertStoreLocation Cert:\LocalMachine\Root}
  - {tool: <system32>\certutil.exe, args: /enterprise /addstore root <file>}
steps:
  - write: {path: <file>, text: certificate <hex7>}
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - registry: {by: <way.tool>, key: HKLM\SOFTWARE\Microsoft\SystemCertificates\ROOT\Certificates\<digest>\Blob, data: Binary Data}
records: <software_records>
iocs: [{type: path, value: <file>}]
allowed: [{type: hash, value: <digest>}]
techniques: [T1553.004]
allowed_techniques: [T1557]
